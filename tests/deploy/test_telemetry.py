"""What CloudWatch is told, and that each alarm watches a metric that is really written."""

import json
from dataclasses import replace

import pytest

from chalicelib.deploy.provision.stack import template
from chalicelib.deploy.stage import Stage
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import Change, UnavailableError
from chalicelib.gate.core.records import HEARTBEAT
from chalicelib.gate.operate.heartbeat import OVERDUE_SECONDS
from chalicelib.sandbox.browser import Page
from chalicelib.sandbox.stripe.api import Fault
from tests.deploy.functions import Functions, body_of
from tests.support.faults import watching


@pytest.fixture
def written(capsys):
    """Every line since the last look. Each must be JSON."""
    return lambda: [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def metrics_in(lines):
    """Sums, by what CloudWatch files them under."""
    sums = {}
    for line in lines:
        for group in line.get("_aws", {}).get("CloudWatchMetrics", ()):
            [names] = group["Dimensions"]
            for metric in group["Metrics"]:
                key = (group["Namespace"], metric["Name"], *((n, line[n]) for n in names))
                sums[key] = sums.get(key, 0) + sum(line[metric["Name"]])
    return sums


def ringing(lines):
    """The template's alarms that these lines, and no others, would set off."""
    sums, rung = metrics_in(lines), set()
    for name, resource in template(Stage.new("dev"))["Resources"].items():
        if resource["Type"] == "AWS::CloudWatch::Alarm":
            alarm = resource["Properties"]
            dimensions = ((each["Name"], each["Value"]) for each in alarm["Dimensions"])
            value = sums.get((alarm["Namespace"], alarm["MetricName"], *dimensions))
            if value is None:
                breached = alarm["TreatMissingData"] == "breaching"
            else:
                above = alarm["ComparisonOperator"] == "GreaterThanThreshold"
                breached = (value > alarm["Threshold"]) == above
            rung |= {name} if breached else set()
    return rung


def failing(world, call, error=None):
    def around(name, _arguments, make_the_call):
        if name == call:
            raise error or UnavailableError("It is down.")
        return make_the_call()

    return watching(world, around)


def test_each_call_is_one_line_that_names_its_request(world, written):
    reply = Functions(world).refund()

    [line] = [line for line in written() if "_aws" not in line]
    assert (line["level"], line["method"], line["path"]) == ("INFO", "POST", "/v1/refunds")
    assert (line["status"], line["request"]) == (200, reply["headers"]["Request-Id"])
    assert (line["service"], line["function_request_id"]) == ("payonce", "invocation-1")


def test_statuses_are_counted_and_a_well_gate_rings_no_alarm(world, written):
    functions = Functions(world)
    functions.refund()
    functions.refund()
    functions.sweep()
    functions.sweep()

    lines = written()
    counts = {key[1]: value for key, value in metrics_in(lines).items()}
    assert (counts["Executed"], counts["Held"], counts["Sweeps"]) == (1, 1, 2)
    assert ringing(lines) == set()


def test_a_review_leaves_no_link_or_secret_in_the_logs(world, written):
    functions = Functions(world)
    request_id = body_of(functions.refund(30000))["error"]["gate_request"]["id"]
    link = world.link(request_id)
    token = link.partition("token=")[2]
    page = Page(functions.call("GET", link)["body"])
    functions.call(
        "POST", page.action, form=page.fields | {"confirm": "yes", "decision": "approve"}
    )
    for misplaced in (token, world.key):
        functions.call("GET", f"/v1/gate/review/{misplaced}")

    text = json.dumps(written())
    assert world.refunded() == 30000
    assert f"/v1/gate/review/{request_id}" in text
    assert token[-20:] not in text and world.key[-20:] not in text


@pytest.mark.parametrize(
    "secret",
    [
        "https://gate.example/v1/gate/console/SECRET",
        "/v1/gate/review/gr_1?token=SECRET",
        "sk_live_SECRET",
        "rk_test_SECRET",
        "whsec_SECRET",
        "pok_billing-agent_SECRET",
        "pi_1_secret_SECRET",
        "SECRET" + "a1" * 20,
    ],
)
def test_a_secret_in_a_librarys_error_is_redacted(world, written, secret):
    with failing(world, "store.read", RuntimeError(f'could not use\n{secret} "here"')):
        assert Functions(world).refund()["statusCode"] == 500

    lines = written()
    assert "RuntimeError: could not use" in lines[0]["exception"]
    assert "SECRET" not in json.dumps(lines)
    assert "Errors" in ringing(lines)


def test_a_sweeper_that_cannot_reach_the_table_is_silent(world, written):
    with failing(world, "store.list"):
        Functions(world).sweep()

    assert ringing(written()) == {"Errors", "SilentSweeper"}
    assert world.gate.read(HEARTBEAT) is None


def test_a_request_without_an_outcome_rings_once_it_is_overdue(world, written):
    world.stripe.faults.append(Fault.FAIL_EARLY)
    world.submit()
    functions = Functions(world)
    world.clock.advance(OVERDUE_SECONDS - 60)
    functions.sweep()
    assert ringing(written()) == set()

    world.clock.advance(60)
    functions.sweep()

    assert ringing(written()) == {"StuckRequests"}


@pytest.mark.parametrize(
    ("call", "alarm"), [("mailer.send", "UndeliveredMail"), ("topic.publish", "UnpublishedEvents")]
)
def test_what_cannot_be_delivered_rings_until_it_has_gone(world, written, call, alarm):
    with failing(world, call):
        world.held()
        world.clock.advance(OVERDUE_SECONDS)
        Functions(world).sweep()
    assert ringing(written()) == {"Errors", alarm}

    world.clock.advance(OVERDUE_SECONDS)
    Functions(world).sweep()

    assert ringing(written()) == set()


def test_a_receipt_that_cannot_be_read_rings_and_the_sweep_is_still_recorded(world, written):
    request_id = world.submit().json["id"]
    ref = records.receipt(request_id, 2)
    [stored] = world.gate.store.read([ref.key]).values()
    broken = replace(records.encode(ref, world.gate.read(ref), "broken"), body="{}")
    assert world.gate.store.commit([Change(ref.key, stored.version, broken)])
    world.clock.advance(OVERDUE_SECONDS)

    Functions(world).sweep()

    assert ringing(written()) == {"Errors", "UnsealedReceipts"}
    heartbeat = world.gate.read(HEARTBEAT)
    assert heartbeat.at == world.gate.now()
    assert heartbeat.policies["default"] == world.gate.policies["default"].digest
