"""Bringing a stage's CloudFormation stack in line with its template, from any state."""

import json
import time
import uuid
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from botocore.exceptions import ClientError

from chalicelib.adapters.aws import Aws, calling, error_code
from chalicelib.adapters.dynamodb import table_definition
from chalicelib.deploy.provision.alarms import ALARMS, alarm_resource
from chalicelib.deploy.stage import Stage
from chalicelib.domain.text import MINUTE
from chalicelib.gate.core.ports import Index, UnavailableError

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient

T = TypeVar("T")

_PATIENCE_SECONDS = 30 * MINUTE
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 3
# A stack that has a change set, and nothing else yet.
_EMPTY = "REVIEW_IN_PROGRESS"
_DONE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE")
# What CloudFormation gives as the reason when a change set would do nothing.
_NO_CHANGES = ("didn't contain changes", "No updates are to be performed")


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


class Stack:
    def __init__(self, aws: Aws, stage: Stage) -> None:
        with calling("CloudFormation"):
            self._client: CloudFormationClient = aws.client("cloudformation")
        self._stage = stage
        self._name = stage.name

    def declared_indexes(self) -> list[str]:
        """Those in the template that the stack has now. With no stack yet, all of them."""
        with calling("CloudFormation"):
            if self._settled() in (None, _EMPTY, "ROLLBACK_COMPLETE"):
                return [*Index]
            body: Any = self._client.get_template(StackName=self._name)["TemplateBody"]
        indexes = body["Resources"]["Table"]["Properties"]["GlobalSecondaryIndexes"]
        return [index["IndexName"] for index in indexes]

    def apply(self, indexes: Sequence[Index] = tuple(Index)) -> str:
        """Returns `created`, `updated` or `unchanged`."""
        with calling("CloudFormation"):
            status = self._settled()
            if status == "ROLLBACK_COMPLETE":
                # It never came up, and can only be deleted. A table that it made is kept.
                self._client.delete_stack(StackName=self._name)
                status = _wait(self._status, lambda now: now in (None, "DELETE_FAILED"))
            new = status in (None, _EMPTY)
            change_set = self._plan(new, indexes)
            if change_set is None:
                return "unchanged"
            self._client.execute_change_set(ChangeSetName=change_set, StackName=self._name)
            _wait(lambda: self._has_run(change_set), bool)
            if (status := self._settled()) not in _DONE:
                raise UnavailableError(
                    f"The stack {self._name} ended as {status}. {self._cause()}\n"
                    "Put that right, and run this again."
                )
        return "created" if new else "updated"

    def _plan(self, new: bool, indexes: Sequence[Index]) -> str | None:
        change_set = self._client.create_change_set(
            StackName=self._name,
            ChangeSetName=f"setup-{uuid.uuid4().hex}",
            ChangeSetType="CREATE" if new else "UPDATE",
            TemplateBody=json.dumps(template(self._stage, indexes)),
            ImportExistingResources=new,
        )["Id"]
        planned = _wait(
            lambda: self._client.describe_change_set(ChangeSetName=change_set),
            lambda plan: plan["Status"] not in ("CREATE_PENDING", "CREATE_IN_PROGRESS"),
        )
        if planned["Status"] != "FAILED":
            return change_set
        self._client.delete_change_set(ChangeSetName=change_set, StackName=self._name)
        reason = planned.get("StatusReason", "")
        if not any(words in reason for words in _NO_CHANGES):
            raise UnavailableError(f"CloudFormation refused the stack {self._name}: {reason}")
        return None

    def _has_run(self, change_set: str) -> bool:
        """Just after it is executed, the stack may still show its earlier status."""
        try:
            progress = self._client.describe_change_set(ChangeSetName=change_set)
        except ClientError as error:
            if error_code(error) != "ChangeSetNotFound":
                raise
            return True
        return progress["ExecutionStatus"] not in ("AVAILABLE", "EXECUTE_IN_PROGRESS")

    def _settled(self) -> str | None:
        return _wait(self._status, lambda now: now == _EMPTY or "IN_PROGRESS" not in (now or ""))

    def _status(self) -> str | None:
        try:
            status = self._client.describe_stacks(StackName=self._name)["Stacks"][0]["StackStatus"]
        except ClientError as error:
            if "does not exist" not in str(error):
                raise
            return None
        return None if status == "DELETE_COMPLETE" else status

    def _cause(self) -> str:
        """The latest failure that did not merely follow from another."""
        for event in self._client.describe_stack_events(StackName=self._name)["StackEvents"]:
            reason = event.get("ResourceStatusReason", "")
            if event["ResourceStatus"].endswith("_FAILED") and "cancelled" not in reason:
                return f"{event['LogicalResourceId']}: {reason}"
        return "Its events in the CloudFormation console say why."


def _wait(look: Callable[[], T], done: Callable[[T], bool]) -> T:
    deadline, pause = time.monotonic() + _PATIENCE_SECONDS, _FIRST_PAUSE_SECONDS
    while not done(seen := look()):
        if time.monotonic() > deadline:
            raise UnavailableError("CloudFormation is still at work. Run this again later.")
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
    return seen
