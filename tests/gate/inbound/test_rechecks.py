"""A webhook judges a few holds again before it is answered, and owes the rest."""

import pytest

from chalicelib.domain.text import MINUTE
from chalicelib.gate.inbound.rechecks import BEFORE_THE_ANSWER
from tests.support.crowd import in_memory
from tests.support.faults import CrashError, intercept, watching
from tests.support.workers import Woken


@pytest.fixture
def holds(world):
    in_memory(world)
    return [world.held(30000 + number) for number in range(12)]


def denied(world, holds):
    return sum(world.status(hold) == "denied" for hold in holds)


def refund_by_hand(world, **amount):
    world.events.clear()
    world.books.refund(world.charge, **amount)
    assert world.webhook(world.events[0]).status_code == 200


def test_a_worker_judges_the_rest_on_one_read_of_the_charge(world, holds):
    woken, calls = Woken(world), []
    refund_by_hand(world)
    assert denied(world, holds) == BEFORE_THE_ANSWER

    with watching(world, lambda name, _, call: calls.append(name) or call()):
        woken.work()

    assert (denied(world, holds), calls.count("stripe.send")) == (12, 1)


def test_the_rest_outlast_a_dead_worker_and_an_outage(world, holds):
    Woken(world)
    refund_by_hand(world)
    with intercept(world, "stripe.send"), pytest.raises(CrashError):
        world.sweep()
    with watching(world, lambda name, _, call: None if name == "stripe.send" else call()):
        world.sweep(after=MINUTE)
    assert denied(world, holds) == BEFORE_THE_ANSWER

    world.sweep(after=MINUTE)

    assert denied(world, holds) == 12


def test_an_event_that_comes_while_a_worker_has_them_is_not_lost(world, holds):
    woken = Woken(world)
    refund_by_hand(world, amount=100)

    with intercept(world, "stripe.send", after=True, do=lambda: refund_by_hand(world)):
        woken.work()

    assert denied(world, holds) == 12
