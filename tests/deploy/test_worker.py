"""A commit wakes the worker's Lambda, and a wake that goes wrong costs a payment nothing."""

import threading

import pytest

from chalicelib.adapters.wakes import Wakes
from chalicelib.adapters.worker_lambda import WorkerLambda
from chalicelib.gate.core.ports import Key, PendingWork
from chalicelib.gate.core.records import HEARTBEAT
from chalicelib.sandbox.furnishing import AGENT
from tests.deploy.events import api_event
from tests.deploy.functions import Functions, LambdaService
from tests.support.command import payonce
from tests.support.slack import InSlack


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """However busy this machine is, a wake goes when its invocation ends."""
    monkeypatch.setattr("chalicelib.adapters.wakes.GATHER_SECONDS", 60)
    monkeypatch.setattr("chalicelib.adapters.wakes._PATIENCE_SECONDS", 60)
    monkeypatch.setattr("chalicelib.adapters.wakes._UNHURRIED_SECONDS", 60)


def statuses(world):
    return [push.attributes["status"] for push in world.topic.of_type("gate_request.updated")]


def test_a_refund_wakes_one_worker_which_publishes_once_and_wakes_no_other(world):
    service = LambdaService()
    functions = Functions(world, service)
    functions.call("GET", f"/v1/charges/{world.charge}", key=world.key)
    functions.refund()
    (wake,) = service.invoked

    functions.work(wake)
    functions.work(wake)

    assert (statuses(world), service.invoked) == (["executing", "executed"], [wake])


def test_workers_that_wake_each_other_stop_before_lambda_would_stop_them(world):
    service = LambdaService()
    functions = Functions(world, service)
    for hops, woken in ((11, [12]), (12, [])):
        world.clock.advance(120)
        # Mailing it makes an alert owed.
        functions.refund(30000 + hops)

        functions.work(service.invoked.pop() | {"hops": hops})

        assert [wake["hops"] for wake in service.invoked] == woken
        service.invoked.clear()


def test_without_the_right_to_wake_a_refund_is_paid_and_the_sweeper_says_why(world, capsys):
    service = LambdaService()
    service.refusal = 403, {"x-amzn-errortype": "AccessDeniedException"}
    functions = Functions(world, service)

    assert functions.refund()["statusCode"] == 200
    assert '"MissedWakes": [1.0]' in capsys.readouterr().out
    functions.sweep()

    assert (world.refunded(), statuses(world)) == (24000, ["executing", "executed"])
    assert world.gate.read(HEARTBEAT).wake_problem == "Lambda answered AccessDeniedException."


def test_a_command_wakes_the_worker_that_the_sweeper_named(world, monkeypatch):
    held, service, named = world.held(), LambdaService(), []
    monkeypatch.setattr(WorkerLambda, "connect", lambda w: named.append(w.function) or client)
    client, functions = service.client("lambda"), Functions(world, service)
    functions.sweep()
    named.clear()
    service.invoked.clear()

    assert payonce("agent", "revoke", AGENT, world=world).code == 0

    (wake,) = service.invoked
    assert (named, held in str(wake)) == (["payonce-test-worker"], True)


def test_a_click_in_slack_waits_longer_for_its_wake_than_other_replies(world, monkeypatch, capsys):
    monkeypatch.setattr("chalicelib.adapters.wakes._PATIENCE_SECONDS", 0)
    slack, service = InSlack(world), LambdaService()
    click = slack.click(slack.reviewer, slack.hold()[1], "approve")
    functions = Functions(world, service)
    event = api_event("POST", "/v1/gate/slack", headers=slack.headers_for(click).items())

    functions.invoke(event | {"body": click.decode()})

    functions.work(*service.invoked)
    slack.server.close()
    assert (world.refunded(), "MissedWakes" in capsys.readouterr().out) == (30000, False)


def test_a_reply_does_not_wait_for_a_wake_that_hangs(monkeypatch, caplog):
    monkeypatch.setattr("chalicelib.adapters.wakes._PATIENCE_SECONDS", 0.01)
    replied, sent = threading.Event(), threading.Event()

    with Wakes(lambda _: replied.wait(60) and sent.set()) as wakes:
        wakes.wake([PendingWork("pushes", Key("gr_1", "notice/1"))])

    assert not sent.is_set()
    assert [record.metric for record in caplog.records] == ["MissedWakes"]
    replied.set()
    assert sent.wait(60)
