"""A mailed link may have been forwarded, so it approves only so much, and does not last."""

import pytest

from chalicelib.domain.text import DAY
from tests.support.visitor import Visitor
from tests.support.world import request_in, text_of


def payout(world, amount, currency="usd"):
    return world.submit("payout", amount=amount, currency=currency).json["id"]


@pytest.mark.parametrize(
    ("currency", "most"), [("usd", 250000), ("jpy", 400000), ("brl", 200000), ("krw", 2000)]
)
@pytest.mark.parametrize("over", [0, 1])
def test_a_link_approves_up_to_its_limit(world, currency, most, over):
    reply = world.approve(payout(world, most + over, currency))

    assert len(world.stripe.writes) == 1 - over
    assert ("sign in first" in text_of(reply)) == over


def test_above_it_the_page_leads_to_signing_in_and_approving(world):
    held, reviewer = payout(world, 100_000_000), Visitor(world)
    screen = reviewer.open(world.link(held))
    assert [button.words for button in screen.buttons if button.words] == ["Reject"]

    link = reviewer.ask_for_link(screen.link(f"/console/requests/{held}"))
    signed_in = reviewer.press(reviewer.open(link), "Sign in")
    reviewer.press(signed_in, "Approve")

    assert (world.status(held), len(world.stripe.writes)) == ("executed", 1)


def test_a_link_can_still_reject_it_or_approve_little_enough(world):
    first, second = payout(world, 900000), payout(world, 800000, "eur")

    world.approve(first, amount="2500.01")
    assert world.status(first) == "held"
    world.reject(second)
    world.approve(first, amount="100")

    assert [world.status(name) for name in (first, second)] == ["rejected"] * 2


@pytest.mark.parametrize(("balance", "sent"), [("-250000", 1), ("-250001", 0)])
def test_a_call_is_judged_by_the_sum_that_it_names(world, balance, sent):
    world.bind("billing")
    held = world.call("POST", f"/v1/customers/{world.customer}", data={"balance": balance})

    world.approve(request_in(held)["id"])

    assert len(world.stripe.writes) == sent


@pytest.mark.parametrize("expires", [False, True])
def test_a_link_stops_working_30_days_after_its_request_ends(world, expires):
    link = world.link(held := world.held(note="Their card was stolen."))
    world.clock.advance(3 * DAY) if expires else world.reject(held, note="Ask Ana.")

    world.clock.advance(30 * DAY - 1)
    assert world.open("GET", link).status_code == 200
    world.sweep(after=1)

    for reply in (world.open("GET", link), world.open("POST", link)):
        assert reply.status_code == 410
        assert not any(words in reply.text for words in ("Ana", "stolen", "300.00"))


@pytest.mark.parametrize(("when", "sent"), [({}, 0), ({"cancel_at_period_end": True}, 1)])
def test_a_link_cannot_end_a_large_plan_beyond_undoing(world, when, sent):
    world.bind("billing")
    plan = world.books.add_subscription(world.customer, 100_000_000, "year")["id"]

    world.approve(world.submit("cancellation", subscription=plan, **when).json["id"])

    assert len(world.stripe.writes) == sent


def test_nor_approve_a_unit_of_unknown_worth(world):
    held = world.submit("external", rail="x", payee="p", amount=100, currency="btc").json["id"]

    assert "sign in first" in text_of(world.approve(held))
