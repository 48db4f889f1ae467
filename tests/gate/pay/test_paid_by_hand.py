"""Somebody loses patience with an unknown outcome, and pays in the Dashboard."""

from dataclasses import replace

import pytest

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import StripeCall
from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.operate import admin
from chalicelib.sandbox.stripe.api import Fault
from tests.gate.pay.test_resolving import settle, unknown_payout
from tests.support import billing
from tests.support.actions import ACTIONS, by_json, made, trust_payees
from tests.support.visitor import Visitor
from tests.support.world import OPERATOR


@pytest.mark.parametrize("swept", [False, True])
def test_a_payment_by_hand_beside_the_gates_own_is_recorded_as_a_second(world, swept):
    world.stripe.faults.append(Fault.DROP)
    lost = world.submit().json["id"]
    by_hand = world.books.refund(world.charge, amount=24000)["id"]
    if swept:
        world.sweep(after=MINUTE)

    settled = [settle(world, lost, "executed", by_hand) for _ in range(2)][-1]

    assert (settled.status, settled.paid_again) == (Status.EXECUTED, by_hand)
    assert settled.stripe_id not in (None, by_hand)
    assert [r["event"] for r in world.receipts(lost)].count("request.paid_again") == 1
    assert [by_hand in mail.text for mail in world.mail if "twice" in mail.subject] == [True]
    assert world.refunded() == 48000


def test_a_lost_refund_is_not_sent_again_once_it_has_been_made_by_hand(world):
    world.stripe.faults.append(Fault.LOSE)
    lost = world.submit().json["id"]
    by_hand = world.books.refund(world.charge, amount=24000)["id"]

    world.sweep(after=5 * MINUTE, times=2)
    world.stripe.refuse_key(403, "GET")
    world.sweep(after=HOUR, times=2)
    world.stripe.accept_key()

    assert (world.status(lost), world.refunded()) == ("unknown", 24000)
    assert any("has stopped sending it" in mail.text for mail in world.mail)
    assert settle(world, lost, "executed", by_hand).stripe_id == by_hand
    world.sweep(after=HOUR, times=2)
    assert world.refunded() == 24000


@pytest.mark.parametrize(
    ("action", "changes"), [*((name, {}) for name in ACTIONS), ("credit", {"invoice_item": True})]
)
def test_nor_is_any_other_payment(world, action, changes):
    trust_payees(world)
    world.stripe.faults.append(Fault.LOSE)
    lost = by_json(world, action, **changes).json["id"]
    call = world.gate.read(records.request(lost)).call
    untagged = replace(call, params="&".join(p for p in call.params.split("&") if lost not in p))
    assert world.gate.stripe.send(untagged, timeout_seconds=5).ok

    world.sweep(after=5 * MINUTE, times=2)

    assert (world.status(lost), made(world, action)) == ("unknown", [])


def test_it_is_sent_again_if_the_payment_by_hand_fails(world):
    world.stripe.faults.append(Fault.LOSE)
    lost = world.submit().json["id"]
    by_hand = world.books.refund(world.charge, amount=24000)["id"]
    world.sweep(after=MINUTE)

    world.books.fail_later(by_hand)
    world.sweep(after=HOUR)

    assert (world.status(lost), world.refunded()) == ("executed", 24000)


def test_a_refund_that_the_reviewer_saw_does_not_stop_it(world):
    held = world.held(30000, charge=(charge := world.new_charge(amount=100_000)))
    world.clock.advance(MINUTE)
    world.books.refund(charge, amount=30000)
    world.deliver_events()
    world.stripe.faults.append(Fault.LOSE)
    world.approve(held)
    assert world.status(held) == "unknown"

    world.sweep(after=MINUTE)

    assert world.status(held) == "executed"


def test_naming_the_gates_own_payment_is_no_second_one(world):
    lost = unknown_payout(world, Fault.FAIL)

    settled = settle(world, lost, "executed", made(world, "payout")[0]["id"])

    assert (settled.status, settled.paid_again) == (Status.EXECUTED, None)


def test_a_payment_by_hand_stands_in_for_the_gates_own_that_failed(world):
    lost = unknown_payout(world, Fault.FAIL)
    (own,) = made(world, "payout")
    world.books.fail_later(own["id"])
    by_hand = world.books.payout(own["amount"], "usd", destination=own["destination"])["id"]

    settle(world, lost, "executed", by_hand)
    world.deliver_events()
    world.sweep(after=MINUTE, times=2)

    request = world.request(lost)
    assert (request["status"], request["result"]["id"]) == ("executed", by_hand)
    assert not any("twice" in mail.subject for mail in world.mail)


def test_the_console_says_when_it_was_paid_twice(world):
    world.stripe.faults.append(Fault.DROP)
    lost = world.submit().json["id"]
    by_hand = world.books.refund(world.charge, amount=24000)["id"]
    reviewer = Visitor(world).sign_in()

    page = reviewer.press(reviewer.open(f"/requests/{lost}"), "It was made", stripe_id=by_hand)

    assert "It has been paid twice" in page.text


def test_nor_is_a_refunding_credit_note_sent_again_after_a_refund_by_hand(world, caplog):
    billing.use_billing(world)
    note = billing.note(world.books, world.customer)
    world.stripe.faults.append(Fault.LOSE)
    lost = note.by_json(world).json["id"]
    charge = world.gate.read(records.request(lost)).movement.split.charge
    world.books.refund(charge, amount=5000)

    world.sweep(after=5 * MINUTE, times=4)

    assert (world.status(lost), world.refunded(charge)) == ("unknown", 5000)
    assert "has stopped sending it" in world.mail[-1].text
    assert len(world.mail) <= 2 and not caplog.records


@pytest.mark.parametrize(
    ("action", "path"),
    [("credit", "/v1/customers/{}/balance_transactions"), ("payment", "/v1/payment_intents")],
    ids=["a debit", "an unconfirmed intent"],
)
def test_what_paid_nothing_neither_stops_it_nor_settles_it(world, action, path):
    world.stripe.faults.append(Fault.LOSE)
    lost = by_json(world, action).json["id"]
    params = {"amount": 5000, "currency": "usd"}
    params |= {"customer": world.customer} if action == "payment" else {}
    call = StripeCall.of("POST", path.format(world.customer), params)
    other = world.gate.stripe.send(call, timeout_seconds=5).body["id"]

    with pytest.raises(InvalidInputError, match="Check the id"):
        settle(world, lost, "executed", other)
    world.sweep(after=MINUTE)

    assert (world.status(lost), len(made(world, action))) == ("executed", 1)


def test_those_who_were_told_that_the_gate_keeps_trying_hear_that_it_has_stopped(world):
    lost = unknown_payout(world, Fault.FAIL_EARLY)
    world.sweep(after=5 * MINUTE, times=2)
    world.books.payout(5000, "usd", destination="ba_1")

    world.sweep(after=HOUR, times=3)

    said = [mail.text for mail in world.mail if lost in mail.text]
    assert ["has stopped sending it" in text for text in said] == [False, True]


def test_taking_back_the_gates_own_of_two_does_not_invite_a_third(world):
    lost = unknown_payout(world, Fault.DROP)
    (own,) = made(world, "payout")
    settle(world, lost, "executed", world.books.payout(5000, "usd", destination="ba_1")["id"])

    world.books.fail_later(own["id"])
    world.deliver_events()

    request = world.request(lost)
    assert request["status"] == "executed" and "Do not send it again" in request["next_step"]


def test_a_like_payment_from_long_before_is_no_second_one(world):
    trust_payees(world)
    old = world.books.payout(5000, "usd", destination="ba_1")["id"]
    world.clock.advance(60 * DAY)
    paid = by_json(world, "payout").json["id"]

    with pytest.raises(InvalidInputError, match="was made before"):
        settle(world, paid, "executed", old)


def test_the_runbook_freezes_pays_resolves_and_unfreezes(world):
    lost = unknown_payout(world, Fault.LOSE)
    admin.set_freeze(world.gate, True, OPERATOR)
    world.sweep(after=MINUTE)
    by_hand = world.books.payout(5000, "usd", destination="ba_1")["id"]

    assert settle(world, lost, "executed", by_hand).stripe_id == by_hand
    admin.set_freeze(world.gate, False, OPERATOR)
    world.sweep(after=HOUR, times=2)

    assert made(world, "payout") == []
