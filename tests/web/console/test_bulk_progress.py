"""A decided list is paid once, at Stripe's pace, whatever interrupts it."""

from collections import Counter
from functools import partial
from itertools import count

import pytest

from chalicelib.domain.text import DAY, MINUTE
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.reviewers import remove_reviewer
from chalicelib.gate.operate.sweep import work_on_batches
from chalicelib.sandbox.dev import AGENT, REVIEWER
from chalicelib.sandbox.stripe.api import Fault
from tests.support import billing
from tests.support.crowd import refund_many
from tests.support.faults import CrashError, intercept, watching
from tests.support.visitor import Visitor
from tests.support.workers import Woken
from tests.support.world import OPERATOR
from tests.web.console.lists import LIST, sent


def test_a_cancelled_event(world, reviewer):
    held = refund_many(world, 400)
    world.sweep(after=MINUTE, times=3)
    assert [mail.subject for mail in world.mail[10:]] == [
        f"400 requests by {AGENT} waiting for review"
    ]
    assert len(world.topic.of_type("reviewer.alert")) == 2

    screen = reviewer.open(reviewer.open().link("/bulk"))
    assert "400 refunds, $120,000.00" in screen.text
    calls_by_second = Counter()
    Woken(world)

    def tally(name, _, make_the_call):
        calls_by_second[world.gate.now()] += name == "stripe.send"
        return make_the_call()

    with watching(world, tally):
        running = reviewer.press(screen, "Approve 400")
        assert " of 400 checked" in running.text
        for _ in range(8):
            started = world.clock.now()
            world.sweep(after=MINUTE)
            assert world.clock.now() - started < MINUTE + 25

    assert sent(world) == held
    assert max(calls_by_second.values()) <= 25
    assert "Paid: 400 $120,000.00" in reviewer.open(running.path).text


def test_an_untouched_form_decides_nothing_and_a_double_click_decides_once(world, reviewer):
    held, screen = refund_many(world, 3), reviewer.open(LIST)
    assert (reviewer.press(screen, "Approve", confirm="").status, sent(world)) == (400, [])

    first, second = reviewer.press(screen, "Approve"), reviewer.press(screen, "Approve")

    assert (first.path, sent(world)) == (second.path, held)


@pytest.mark.parametrize("after", [False, True])
def test_the_sweeper_finishes_what_a_dead_worker_began(world, reviewer, after):
    held = refund_many(world, 6)
    with intercept(world, "stripe.send", matching=held[3], after=after), pytest.raises(CrashError):
        reviewer.press(reviewer.open(LIST), "Approve 6")

    world.sweep(after=MINUTE, times=2)

    assert sent(world) == held
    assert {world.status(request) for request in held} == {"executed"}


def test_only_one_worker_goes_at_a_time(world, reviewer):
    held = refund_many(world, 30)

    with intercept(world, "stripe.send", matching=held[0], do=world.sweep):
        running = reviewer.press(reviewer.open(LIST), "Approve 30")

    assert 0 < len(sent(world)) < 30
    assert "Paid: 30" in reviewer.press(running, "Refresh").text


@pytest.mark.parametrize("cause", ["stop", "freeze", "removal"])
def test_it_stops_for_good_and_the_rest_stay_held(world, reviewer, cause):
    held = refund_many(world, 30)
    running = reviewer.press(reviewer.open(LIST), "Approve 30")
    so_far = sent(world)
    assert "See progress" in reviewer.open().text

    if cause == "stop":
        reviewer.press(running, "Stop")
    elif cause == "freeze":
        admin.set_freeze(world.gate, True, OPERATOR, AGENT)
    else:
        remove_reviewer(world.gate, REVIEWER, OPERATOR)
    world.sweep(after=MINUTE)
    admin.set_freeze(world.gate, False, OPERATOR, AGENT)
    world.add_reviewer(REVIEWER)
    world.sweep(after=MINUTE)

    assert (sent(world), world.status(held[-1])) == (so_far, "held")
    stopped = Visitor(world).sign_in().open(running.path)
    assert f"Not reached, so still waiting: {30 - len(so_far)}" in stopped.text


def test_stop_is_heard_before_the_next_request(world, reviewer):
    held = refund_many(world, 30)
    running = reviewer.press(reviewer.open(LIST), "Approve 30")
    last, stop = len(sent(world)) + 1, partial(reviewer.press, running, "Stop")

    with intercept(world, "store.commit", matching=held[last], after=True, do=stop):
        work_on_batches(world.gate.within())

    assert sent(world) == held[: last + 1]


def test_it_pauses_when_stripe_rate_limits(world, reviewer):
    held = refund_many(world, 4)
    world.stripe.faults.extend([Fault.RATE_LIMIT] * 4)

    running = reviewer.press(reviewer.open(LIST), "Approve 4")
    reviewer.press(running, "Refresh")

    assert ("pausing" in running.text, set(sent(world))) == (True, {held[0]})
    world.sweep(after=MINUTE)
    assert {world.status(request) for request in held} == {"executed"}


def test_it_outlasts_a_short_outage_and_gives_up_on_a_long_one(world, reviewer):
    held, answer = refund_many(world, 3), world.standin.answer
    world.standin.answer = lambda call: None
    running = reviewer.press(reviewer.open(LIST), "Approve 3")
    world.sweep(after=MINUTE, times=3)

    world.standin.answer = answer
    world.sweep(after=MINUTE)

    assert sent(world) == held[1:]
    assert "could not be reached, so still waiting: 1" in reviewer.open(running.path).text


def test_one_that_was_approved_and_is_held_again_is_not_said_to_be_unreached(world, reviewer):
    billing.use_billing(world)
    ask = billing.coupon(world.books, world.customer, 30000)
    ask.by_json(world)
    world.stripe.faults.extend([Fault.RATE_LIMIT] * 4)
    done = reviewer.press(reviewer.open(LIST.replace("refund", "discount")), "Approve 1")
    world.books.find("subscription", ask.body["subscription"])["items"]["data"][0]["quantity"] = 2

    world.sweep(after=MINUTE)

    assert "Changed since it was listed, so still waiting: 1" in reviewer.open(done.path).text


def test_a_finished_list_is_forgotten_after_a_week(world, reviewer):
    refund_many(world, 3)
    done = reviewer.press(reviewer.open(LIST), "Approve 3")

    world.sweep(after=7 * DAY)

    assert reviewer.sign_in().open(done.path).status == 404


def test_commits_whose_replies_are_lost_change_nothing(world):
    held, commits = refund_many(world, 12), count()

    def lose_every_other_reply(name, _, make_the_call):
        result = make_the_call()
        if name == "store.commit" and next(commits) % 2:
            raise UnavailableError("DynamoDB could not be reached.")
        return result

    with watching(world, lose_every_other_reply):
        reviewer = Visitor(world).sign_in()
        running = reviewer.press(reviewer.open(LIST), "Approve 12")
        world.sweep(after=MINUTE, times=2)

    assert (sent(world), "Paid: 12" in reviewer.open(running.path).text) == (held, True)


@pytest.mark.parametrize("agent", [None, AGENT])
def test_a_freeze_that_is_lifted_between_two_sweeps_still_ends_the_list(world, reviewer, agent):
    refund_many(world, 30)
    reviewer.press(reviewer.open(LIST), "Approve 30")
    before = sent(world)

    for frozen in (True, False):
        admin.set_freeze(world.gate, frozen, OPERATOR, agent)
    world.sweep(after=MINUTE)

    assert sent(world) == before and len(before) < 30
