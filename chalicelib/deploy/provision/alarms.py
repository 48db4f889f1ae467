"""A stage's alarms, and who hears of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chalicelib.adapters.aws import Aws, calling
from chalicelib.adapters.telemetry import NAMESPACE, Metric
from chalicelib.deploy.stage import Stage
from chalicelib.domain.text import MINUTE, span
from chalicelib.gate.operate.heartbeat import OVERDUE_SECONDS, SILENT_SECONDS

if TYPE_CHECKING:
    from mypy_boto3_sns import SNSClient

_LAMBDA = "AWS/Lambda"
_LONG = span(OVERDUE_SECONDS)
_DOCTOR = "Run `payonce doctor`."


@dataclass(frozen=True, slots=True)
class Alarm:
    name: str
    metric: str
    description: str
    namespace: str = NAMESPACE

    def full_name(self, stage: Stage) -> str:
        return f"{stage.name}_{self.name}"


_SILENT = Alarm(
    "SilentSweeper", Metric.SWEEPS, f"No sweep finished in {span(SILENT_SECONDS)}. {_DOCTOR}"
)
ALARMS = (
    Alarm("Errors", Metric.ERRORS, "The gate logged an error. Read its logs."),
    Alarm("StripeKey", Metric.KEY_REFUSALS, f"Stripe refuses the gate's key. {_DOCTOR}"),
    Alarm("Crashes", "Errors", "The API's Lambda crashed or timed out. Read its logs.", _LAMBDA),
    Alarm("Throttles", "Throttles", "Lambda turned calls away. Raise its concurrency.", _LAMBDA),
    Alarm(
        "StuckRequests",
        Metric.STUCK_REQUESTS,
        f"A request has had no outcome for {_LONG}. "
        "Run `payonce requests list` with `--status unknown`, and with `--status executing`.",
    ),
    Alarm("UndeliveredMail", Metric.UNDELIVERED_MAIL, f"Mail was owed for {_LONG}. {_DOCTOR}"),
    Alarm(
        "UnpublishedEvents", Metric.UNPUBLISHED_EVENTS, f"An event was owed for {_LONG}. {_DOCTOR}"
    ),
    Alarm(
        "UnsealedReceipts", Metric.UNSEALED_RECEIPTS, f"A receipt went {_LONG} unsealed. {_DOCTOR}"
    ),
    _SILENT,
)


def alarm_resource(alarm: Alarm, stage: Stage, topic: str) -> dict[str, Any]:
    """For CloudFormation. `topic` is the name of a resource in the same template."""
    dimension, value = (
        ("FunctionName", stage.function) if alarm.namespace == _LAMBDA else ("service", stage.name)
    )
    on_silence = alarm is _SILENT
    return {
        "Type": "AWS::CloudWatch::Alarm",
        "Properties": {
            "AlarmName": alarm.full_name(stage),
            "AlarmDescription": alarm.description,
            "Namespace": alarm.namespace,
            "MetricName": alarm.metric,
            "Dimensions": [{"Name": dimension, "Value": value}],
            "Statistic": "Sum",
            "Period": MINUTE,
            "EvaluationPeriods": SILENT_SECONDS // MINUTE,
            "DatapointsToAlarm": SILENT_SECONDS // MINUTE if on_silence else 1,
            "Threshold": 0,
            "ComparisonOperator": (
                "LessThanOrEqualToThreshold" if on_silence else "GreaterThanThreshold"
            ),
            "TreatMissingData": "breaching" if on_silence else "notBreaching",
            "AlarmActions": [{"Ref": topic}],
        },
    }


def subscribers(aws: Aws, topic_arn: str) -> dict[str, bool]:
    """Each one's address, and whether it has confirmed."""
    with calling("SNS"):
        client: SNSClient = aws.client("sns")
        pages = client.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic_arn)
        return {
            found["Endpoint"]: found["SubscriptionArn"].startswith("arn:")
            for page in pages
            for found in page["Subscriptions"]
        }


def subscribe(aws: Aws, topic_arn: str, address: str) -> None:
    with calling("SNS"):
        aws.client("sns").subscribe(TopicArn=topic_arn, Protocol="email", Endpoint=address)
