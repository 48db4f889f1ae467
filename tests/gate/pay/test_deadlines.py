"""A cancellation that is held until its subscription renews no longer does what was asked."""

import pytest

from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.operate import admin
from chalicelib.sandbox.stripe.api import Fault
from chalicelib.sandbox.stripe.subscriptions import item_of
from tests.support import billing
from tests.support.world import OPERATOR, text_of


@pytest.fixture
def plan(world):
    """It renews in an hour."""
    billing.use_billing(world)
    made = world.books.add_subscription(world.customer, 240000, "year")
    world.clock.advance(item_of(made)["current_period_end"] - HOUR - world.gate.now())
    return made


def cancel(world, plan, **when):
    return world.submit("cancellation", subscription=plan["id"], **when).json


@pytest.mark.parametrize(
    "when", [{"cancel_at_period_end": True}, {"cancel_at": "min_period_end"}, {}, {"prorate": True}]
)
def test_everyone_is_told_of_the_deadline_and_of_its_passing(world, plan, when):
    renews, held = item_of(plan)["current_period_end"], cancel(world, plan, **when)
    page = world.page(held["id"])
    for words in (held["next_step"], page.text, world.mail[0].text):
        assert "must be approved before the subscription's renewal" in words
    assert held["expires_at"] == renews

    world.sweep(after=45 * MINUTE)
    assert [mail.subject.partition(":")[0] for mail in world.mail] == [
        "Review within 1 hour",
        "Expires in 15 minutes",
    ]

    world.clock.advance(15 * MINUTE)
    late = world.click(page, "approve")
    world.sweep()
    seen = world.request(held["id"])
    assert (seen["status"], world.stripe.writes) == ("expired", [])
    assert "do not say that it is done" in seen["next_step"]
    for words in (text_of(late), world.mail[-1].text):
        assert "may have been billed for another period" in words
    assert world.mail[-1].subject.startswith("Deadline missed")


def test_an_approval_in_time_ends_the_plan_unbilled(world, plan):
    held = cancel(world, plan, cancel_at_period_end=True)

    world.clock.advance(59 * MINUTE)
    world.approve(held["id"])
    world.clock.advance(HOUR)
    world.books.catch_up()

    assert (plan["status"], len(world.books.all("invoice"))) == ("canceled", 1)


def test_one_that_was_approved_is_not_sent_after_its_deadline(world, plan):
    held = cancel(world, plan, cancel_at_period_end=True)
    world.stripe.faults += [Fault.RATE_LIMIT] * 4
    world.approve(held["id"])
    admin.set_freeze(world.gate, True, OPERATOR)

    world.sweep(after=2 * HOUR)
    admin.set_freeze(world.gate, False, OPERATOR)
    world.sweep(after=10 * MINUTE)

    seen = world.request(held["id"])
    assert (seen["status"], plan["cancel_at_period_end"]) == ("failed", False)
    assert "deadline has passed" in seen["next_step"]
    assert world.mail[-1].subject.startswith("Deadline missed")


def test_nor_is_one_whose_first_send_was_lost(world, plan):
    held = cancel(world, plan, cancel_at_period_end=True)
    world.stripe.faults.append(Fault.LOSE)
    world.approve(held["id"])

    world.sweep(after=2 * HOUR, times=2)

    assert (world.status(held["id"]), world.stripe.writes) == ("unknown", [])


def test_a_distant_end_does_not_spare_it_the_renewal(world, plan):
    plan["cancel_at"] = world.gate.now() + 1000 * DAY

    assert cancel(world, plan, cancel_at_period_end=True)["expires_at"] == world.gate.now() + HOUR


def test_an_agent_that_cancels_by_itself_is_not_told_to_afterwards(world, plan):
    held = cancel(world, plan, cancel_at_period_end=True, execute=False)
    world.clock.advance(55 * MINUTE)
    world.approve(held["id"])

    world.clock.advance(10 * MINUTE)

    assert "do not make the payment now" in world.request(held["id"])["next_step"]


def test_a_hold_that_knew_of_no_deadline_is_not_approved_after_a_renewal(world, plan):
    plan["cancel_at_period_end"] = True
    held = cancel(world, plan, cancel_at_period_end=True)
    page, plan["cancel_at_period_end"] = world.page(held["id"]), False

    world.clock.advance(2 * HOUR)
    world.click(page, "approve")

    assert (world.status(held["id"]), world.stripe.writes) == ("expired", [])
    assert world.mail[-1].subject.startswith("Deadline missed")


def test_no_deadline_is_missed_if_somebody_has_canceled_it_meanwhile(world, plan):
    held = cancel(world, plan, cancel_at_period_end=True)
    world.books.update_subscription(plan["id"], cancel_at_period_end=True)
    world.deliver_events()

    world.sweep(after=2 * HOUR)

    assert "deadline" not in world.request(held["id"])["next_step"]
    assert not any("missed" in mail.subject for mail in world.mail)
