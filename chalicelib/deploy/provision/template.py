"""The CloudFormation template of a stage: all that must outlive a deploy, but for the secret."""

from collections.abc import Sequence
from typing import Any

from chalicelib.adapters.dynamodb import table_definition
from chalicelib.deploy.provision.alarms import ALARMS, alarm_resource
from chalicelib.deploy.stage import Stage
from chalicelib.gate.core.ports import Index


def template(stage: Stage, indexes: Sequence[Index] = tuple(Index)) -> dict[str, Any]:
    """Names are written out, since only then can a new stack adopt the table of a deleted one."""
    table = table_definition(stage.name, indexes) | {
        "PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True},
        "DeletionProtectionEnabled": True,
    }
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": f"Payonce, stage {stage.label}. Managed by `payonce setup`.",
        "Resources": {
            "Table": {
                "Type": "AWS::DynamoDB::Table",
                "DeletionPolicy": "Retain",
                "UpdateReplacePolicy": "Retain",
                "Properties": table,
            },
            "Events": _topic(stage.name),
            # Apart from the events, so that a person can subscribe to alarms alone.
            "Alarms": _topic(stage.alarm_topic),
            **{alarm.name: alarm_resource(alarm, stage, "Alarms") for alarm in ALARMS},
        },
    }


def _topic(name: str) -> dict[str, Any]:
    return {"Type": "AWS::SNS::Topic", "Properties": {"TopicName": name}}
