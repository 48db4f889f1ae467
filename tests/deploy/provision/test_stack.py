"""The template against AWS's own schemas, and the stack's states that emulators never reach."""

import json
import os

import pytest
from botocore.stub import ANY, Stubber
from cfnlint import api as cfn_lint

from chalicelib.deploy.provision import stack
from chalicelib.deploy.provision.stack import Stack, template
from chalicelib.deploy.stage import Stage
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.sandbox.aws import emulated_aws

STAGE = Stage.new("prod")
WHEN = "2026-12-23T12:00:00Z"


def test_the_template_is_valid_and_keeps_the_table():
    assert cfn_lint.lint(json.dumps(template(STAGE))) == []
    table = template(STAGE)["Resources"]["Table"]
    assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == ("Retain", "Retain")


def test_a_new_release_updates_the_stack_and_keeps_the_data(account, monkeypatch):
    def earlier(stage, indexes):
        whole = template(stage, indexes)
        del whole["Resources"]["Throttles"]
        return whole

    with monkeypatch.context() as patch:
        patch.setattr(stack, "template", earlier)
        account.set_up()
    account.payonce("agent", "add", "billing")

    assert "The stack is updated." in account.payonce("setup").out

    alarms = account.client("cloudwatch").describe_alarms(AlarmNames=[f"{account.name}_Throttles"])
    assert len(alarms["MetricAlarms"]) == 1
    assert len(account.payonce("agent", "list", "--json").json) == 1


class Script:
    """CloudFormation's answers, in order."""

    def __init__(self):
        self.aws = emulated_aws(os.environ["AWS_ENDPOINT_URL"])
        self.stub = Stubber(self.aws.client("cloudformation"))

    def status(self, *statuses):
        for status in statuses:
            if status is None:
                self.stub.add_client_error("describe_stacks", "ValidationError", "does not exist")
            else:
                found = {"StackName": STAGE.name, "CreationTime": WHEN, "StackStatus": status}
                self.stub.add_response("describe_stacks", {"Stacks": [found]})

    def plan(self, kind, status="CREATE_COMPLETE", reason="None."):
        asked = {"StackName": STAGE.name, "ChangeSetName": ANY, "TemplateBody": ANY}
        asked |= {"ChangeSetType": kind, "ImportExistingResources": kind == "CREATE"}
        self.stub.add_response("create_change_set", {"Id": "plan"}, asked)
        for step in ("CREATE_PENDING", status):
            self.stub.add_response("describe_change_set", {"Status": step, "StatusReason": reason})

    def execute(self, ending):
        self.stub.add_response("execute_change_set", {})
        for step in ("AVAILABLE", ending):
            self.stub.add_response("describe_change_set", {"ExecutionStatus": step})

    def apply(self):
        with self.stub:
            try:
                return Stack(self.aws, STAGE).apply()
            finally:
                self.stub.assert_no_pending_responses()


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(stack, "_FIRST_PAUSE_SECONDS", 0)
    return Script()


def test_a_stack_that_never_came_up_is_made_again_around_its_table(script):
    script.status("ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE")
    script.stub.add_response("delete_stack", {})
    script.status("DELETE_IN_PROGRESS", None)
    script.plan("CREATE")
    script.execute("EXECUTE_COMPLETE")
    script.status("CREATE_IN_PROGRESS", "CREATE_COMPLETE")

    assert script.apply() == "created"


def test_a_failed_update_is_reported_with_its_cause(script):
    script.status("UPDATE_COMPLETE")
    script.plan("UPDATE")
    script.execute("EXECUTE_FAILED")
    script.status("UPDATE_ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE")
    event = {"StackId": "1", "EventId": "1", "StackName": STAGE.name, "Timestamp": WHEN}
    events = [
        event | {"LogicalResourceId": name, "ResourceStatus": status, "ResourceStatusReason": why}
        for name, status, why in (
            ("Table", "UPDATE_FAILED", "Resource update cancelled"),
            ("Errors", "CREATE_FAILED", "Not authorized to perform cloudwatch:PutMetricAlarm"),
        )
    ]
    script.stub.add_response("describe_stack_events", {"StackEvents": events})

    with pytest.raises(UnavailableError, match="Errors: Not authorized"):
        script.apply()


def test_a_refused_plan_is_reported_and_not_left_behind(script):
    script.status("REVIEW_IN_PROGRESS")
    script.plan("CREATE", "FAILED", "The table belongs to another stack.")
    script.stub.add_response("delete_change_set", {})

    with pytest.raises(UnavailableError, match="belongs to another stack"):
        script.apply()
