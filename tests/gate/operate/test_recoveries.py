"""A Stripe that is down is only probed, and what waited for it goes as soon as it is back."""

from collections import Counter
from dataclasses import replace

import pytest

from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.recoveries import _next_wave
from chalicelib.sandbox.stripe.api import Fault
from tests.support.crowd import in_memory, refund_many
from tests.support.faults import slow_writes, watching
from tests.support.workers import Woken
from tests.support.world import OPERATOR


@pytest.fixture
def world(world):
    return in_memory(world)


def unknown(world, count):
    world.stripe.faults.extend([Fault.LOSE] * count)
    return refund_many(world, count, 100)


def down(world, calls, path=""):
    def around(name, arguments, call):
        if name == "stripe.send" and path in arguments[0].path:
            return calls.append(arguments[0])
        return call()

    return watching(world, around)


def test_an_outage_is_probed_people_are_asked_and_workers_then_finish(world, monkeypatch):
    monkeypatch.setattr("chalicelib.gate.operate.recoveries._SECONDS_TO_FINISH", 22)
    requests, calls, woken = unknown(world, 50), [], Woken(world)
    with down(world, calls):
        world.sweep(after=MINUTE, times=7)
        woken.work()
    assert len(calls) == 7 * 2 * 2
    assert "50 requests" in world.mail[-1].subject

    world.sweep(after=MINUTE)
    assert len(world.books.all("refund")) < 50
    woken.work()

    assert ({*map(world.status, requests)}, len(world.books.all("refund"))) == ({"executed"}, 50)


def test_hours_of_outage_build_no_backoff(world):
    (request,) = unknown(world, 1)
    with down(world, []):
        world.sweep(after=HOUR, times=15)

    world.sweep(after=MINUTE)

    assert world.status(request) == "executed"


def test_an_error_that_stripe_replays_keeps_its_backoff(world):
    world.stripe.faults.append(Fault.FAIL_EARLY)
    world.refund()

    world.sweep(after=MINUTE, times=30)

    assert len(world.stripe.writes) < 15


def test_one_endpoint_that_is_down_keeps_no_other_action_waiting(world):
    unknown(world, 6)
    world.stripe.faults.append(Fault.LOSE)
    credit = world.submit("credit", customer=world.customer, amount=100, currency="usd").json

    with down(world, [], "/v1/refunds"):
        world.sweep(after=MINUTE)

    assert (credit["status"], world.status(credit["id"])) == ("unknown", "executed")


def test_no_wave_has_two_requests_for_one_target(world):
    first, second = (world.gate.read(records.request(name)) for name in unknown(world, 2))
    again = replace(first, id="gr_again")

    assert _next_wave([first, again, second], {first.movement.action}) == [first, second]


def test_a_freeze_lets_no_wave_send(world):
    unknown(world, 15)
    admin.set_freeze(world.gate, True, OPERATOR)

    world.sweep(after=MINUTE)

    assert world.books.all("refund") == []


def test_no_wave_begins_that_a_slow_stripe_could_not_answer_in_time(world):
    Woken(world)
    world.stripe.faults.extend([Fault.RATE_LIMIT] * 4 * 15)
    requests = refund_many(world, 15, 100)

    with slow_writes(world, seconds=8.5):
        world.sweep(after=MINUTE)

    assert Counter(map(world.status, requests)) == {"executed": 12, "executing": 3}
