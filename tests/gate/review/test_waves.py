"""A list goes several at a time, and decides as it would have one at a time."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import count
from threading import Thread
from types import SimpleNamespace

import pytest

from chalicelib.adapters.wakes import side_by_side
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.requests.batches import Setback
from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.text import DAY, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.operate import admin
from chalicelib.gate.review.batches import find_batch, work_on
from chalicelib.gate.stripe.reads import look_up
from chalicelib.sandbox.furnishing import AGENT
from chalicelib.sandbox.stripe.api import Fault
from tests.support.crowd import damage, in_memory, list_of, refund_many
from tests.support.faults import intercept, slow_writes, watching
from tests.support.world import OPERATOR


@pytest.fixture
def world(world):
    return in_memory(world)


def sent(world):
    return sorted(call.idempotency_key for call in world.stripe.writes)


def approve(world, held):
    batch = list_of(world, held, Choice.APPROVE)
    work_on(world.gate.within(), batch)
    return find_batch(world.gate, batch)


def test_on_real_threads_each_is_sent_once(world):
    held, widths = refund_many(world, 15), []
    # Sleeps would add up on a clock that stands still.
    world.clock.sleep = lambda _: None
    world.change_gate(side_by_side=lambda parts: widths.append(len(parts)) or side_by_side(parts))

    assert (approve(world, held).over, sent(world), widths) == (True, held, [2, 2, 4, 4, 8, 8])


def test_a_process_that_can_start_no_more_threads_still_sends_its_wave(world, monkeypatch):
    class Refused(Thread):
        def start(self):
            raise RuntimeError("can't start new thread")

    held = refund_many(world, 3)
    monkeypatch.setattr("chalicelib.adapters.wakes.threading", SimpleNamespace(Thread=Refused))
    world.change_gate(side_by_side=side_by_side)

    assert (approve(world, held).over, sent(world)) == (True, held)


def test_stripe_gets_twelve_calls_in_a_second_at_most(world):
    held, seconds = refund_many(world, 40), Counter()

    def tally(name, _, call):
        seconds[world.gate.now()] += name == "stripe.send"
        return call()

    with watching(world, tally):
        approve(world, held)

    assert (sent(world), max(seconds.values())) == (held, 12)


def test_a_customers_next_refund_is_read_only_once_the_last_has_ended(world):
    before = refund_many(world, 3)
    theirs = [
        world.held(30000 + n, charge=world.new_charge(customer=world.customer)) for n in (1, 2)
    ]
    methods = []

    def note(name, arguments, call):
        methods.extend([arguments[0].method] if name == "stripe.send" else [])
        return call()

    with watching(world, note):
        approve(world, [*before, *theirs])

    assert (methods[-4:], len(sent(world))) == (["GET", "POST", "GET", "POST"], 5)


def test_a_budget_that_a_refused_send_frees_is_there_for_the_next(world):
    held = refund_many(world, 3)
    room_for_two = {"per": "gate", "over": "month", "max": {"usd": "600"}, "outcome": "deny"}
    world.use_policy(budgets={"MONTHLY": room_for_two})
    world.sweep(after=MINUTE)
    charge = world.request(held[1])["target"]

    with intercept(world, "stripe.send", matching=held[1], do=lambda: world.books.refund(charge)):
        approve(world, held)

    assert [world.status(request) for request in held] == ["executed", "failed", "executed"]


def test_a_freeze_during_a_wait_for_the_pace_stops_the_send(world, monkeypatch):
    held, sleep, frozen_at = refund_many(world, 7), world.clock.sleep, []

    def freeze_meanwhile(seconds):
        admin.set_freeze(world.gate, True, OPERATOR)
        frozen_at.append(sent(world))
        sleep(seconds)

    monkeypatch.setattr(world.clock, "sleep", freeze_meanwhile)
    approve(world, held)

    assert sent(world) == frozen_at[0] == held[:5]


def test_while_stripes_writes_fail_a_list_risks_one_at_a_time(world):
    held = refund_many(world, 30)
    fail = partial(world.stripe.faults.extend, [Fault.FAIL_EARLY] * 30)
    with intercept(world, "stripe.send", matching=held[7], do=fail):
        batch = approve(world, held)

    for _ in range(3):
        world.clock.advance(MINUTE)
        work_on(world.gate.within(), batch.id)

    assert Counter(map(world.status, held)) == {"executed": 7, "unknown": 8 + 3, "held": 12}


def test_no_wave_begins_that_a_slow_stripe_could_not_answer_in_time(world):
    held = refund_many(world, 20)
    batch = list_of(world, held, Choice.APPROVE)

    with slow_writes(world, seconds=8.5):
        gate = world.gate.within()
        work_on(gate, batch)
        work_on(gate, batch)

    assert Counter(map(world.status, held)) == {"executed": 3, "held": 17}


def test_a_read_that_has_no_time_left_does_not_wait_for_the_pace(world):
    waits = []
    gate = replace(world.gate, pace=lambda: waits.append(1)).within(0)

    with pytest.raises(UnavailableError):
        look_up(gate, Refund(charge=world.charge))

    assert waits == []


def test_what_was_read_ahead_is_read_again_if_it_has_grown_old(world):
    held = refund_many(world, 3)
    disputed, slow = (world.request(request)["target"] for request in held[1:])

    def meanwhile():
        world.books.dispute(disputed)
        world.clock.advance(5)

    with intercept(world, "stripe.send", matching=slow, do=meanwhile):
        approve(world, held)

    assert [world.status(request) for request in held] == ["executed", "denied", "executed"]


def test_an_outage_of_the_table_strands_none_that_were_approved(world):
    held, reads = refund_many(world, 3), count()

    def fail_the_third(name, arguments, call):
        judging = name == "store.read" and records.usage(AGENT).key in arguments[0]
        if judging and next(reads) == 2:
            raise UnavailableError("DynamoDB could not be reached.")
        return call()

    batch = list_of(world, held, Choice.APPROVE)
    with watching(world, fail_the_third), pytest.raises(UnavailableError):
        work_on(world.gate.within(), batch)

    assert [world.status(request) for request in held] == ["executed", "executed", "held"]


def test_a_request_that_cannot_be_read_is_passed_over(world):
    first, broken, last = held = refund_many(world, 3)
    batch = list_of(world, held, Choice.APPROVE)
    damage(world, records.request(broken).key)

    work_on(world.gate.within(), batch)

    assert sent(world) == [first, last]
    assert find_batch(world.gate, batch).setbacks == {broken: Setback.OBSTACLE}


def test_a_sweep_leaves_alone_a_list_that_another_has_just_forgotten(world, caplog):
    batch = list_of(world, refund_many(world, 2), Choice.APPROVE)
    world.sweep(after=MINUTE)
    world.sweep(after=40 * DAY)
    assert world.gate.read(records.batch(batch)) is None

    work_on(world.gate.within(), batch)

    assert caplog.text == ""
