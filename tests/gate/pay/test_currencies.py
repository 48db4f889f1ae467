"""An amount means the same in the policy, the mail, the page, the receipt and the Stripe call."""

import pytest

from tests.support.world import codes, request_in


@pytest.mark.parametrize(
    ("currency", "minor_units", "major_units", "shown"),
    [
        ("jpy", 500, "500", "¥500"),
        ("usd", 500, "5.00", "$5.00"),
        ("ugx", 50000, "500", "500 UGX"),
        ("kwd", 500, "0.500", "0.500 KWD"),
    ],
)
def test_one_amount_everywhere(world, currency, minor_units, major_units, shown):
    at_limit = {">=": [{"var": "amount"}, {"var": "limits.review_from"}]}
    world.use_policy(
        disable=["OVER_APPROVAL_THRESHOLD", "DAILY_CAP_EXCEEDED", "CUSTOMER_VELOCITY"],
        limits={"review_from": {currency: major_units}},
        rules=[{"code": "AT_LIMIT", "outcome": "hold", "when": at_limit}],
    )
    charge = world.new_charge(100_000, currency)
    assert codes(world.submit(charge=charge, amount=minor_units - 1, dry_run=True)) == []

    reply = world.refund(minor_units, charge=charge)
    held = request_in(reply)["id"]

    (mail,) = world.mail
    for text in (reply.json["error"]["message"], mail.subject, mail.text, mail.html):
        assert f"{shown} refund" in text
    assert f"{shown} refund" in world.page(held).text
    world.approve(held)
    receipt = world.receipts(held)[-1]
    assert (receipt["amount"], receipt["currency"]) == (minor_units, currency)
    assert receipt["facts"]["limits.review_from"] == minor_units
    assert [(r["amount"], r["currency"]) for r in world.books.all("refund")] == [
        (minor_units, currency)
    ]


def test_figures_that_convert_to_more_than_a_receipt_can_hold_still_stop_a_payment(world):
    rates = {"usd": "0.000000000001", "eur": "999999999"}
    limits = {"approval_threshold": {"eur": "250.00"}, "daily_cap": {"eur": "1000.00"}}
    world.use_policy(rates=rates, limits=limits)
    world.submit(charge=world.new_charge(currency="eur"), amount=100)

    assert (codes(world.submit(amount=100)), world.refunded()) == (["DAILY_CAP_EXCEEDED"], 0)
