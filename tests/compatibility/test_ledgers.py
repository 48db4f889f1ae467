"""Payments and rejections from before an upgrade count under the new shipped rules."""

import pytest

from chalicelib.adapters.policy_files import load_policies
from chalicelib.domain.text import DAY
from tests.support.world import codes


@pytest.fixture
def stored(scene):
    return scene["requests"]


@pytest.fixture
def later(upgraded, stored):
    """Two days on, under `default`. Stripe lists no earlier payment, so only the table can tell."""
    upgraded.change_gate(policies=load_policies())
    upgraded.bind("default")
    for made in (*upgraded.books.all("refund"), *upgraded.books.all("payout")):
        del upgraded.books.objects[made["id"]]
    upgraded.clock.advance(2 * DAY)
    return upgraded


def repeats(world, stored):
    customer, refused = stored["paid"]["customer"], stored["rejected"]["target"]
    another = world.new_charge(customer=customer)
    return [
        world.submit("payout", amount=500, currency="usd"),
        world.submit(charge=refused, amount=24000),
        world.submit(charge=another, amount=2000),
    ]


def held_for(replies):
    return [{*codes(reply)} - {"CUSTOMER_UNDER_REVIEW", "NEW_PAYEE"} for reply in replies]


EXPECTED = [{"DUPLICATE_REPEAT"}, {"REJECTED_BEFORE"}, {"CUSTOMER_VELOCITY"}]


def test_the_first_request_after_the_upgrade_sees_them(later, stored):
    assert held_for(repeats(later, stored)) == EXPECTED
    assert later.stripe.writes == []


def test_an_earlier_payments_ticket_counts(later, stored):
    later.call("POST", f"/v1/gate/requests/{stored['duplicate']['id']}/cancel")

    again = later.submit(amount=1, metadata={"ticket": "#4821"}, dry_run=True)

    earlier = next(each for each in again.json["related"] if each["id"] == stored["paid"]["id"])
    assert codes(again) and {"same_ticket", "same_target"} & {*earlier["grounds"]}


def test_each_earlier_payment_is_counted_once(later, stored):
    replies = repeats(later, stored)

    assert later.receipts(replies[-1].json["id"])[0]["facts"]["customer.unreviewed_30d"] == 24000
