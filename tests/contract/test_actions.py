"""Each action through the real gate, judged by what Stripe then lists."""

import pytest

from tests.contract.account import (
    DECLINED,
    DISPUTED,
    NEEDS_AUTHENTICATION,
    each_write,
    ids,
    settled,
)
from tests.support.world import codes, request_in

WAYS_TO_PAY = {
    "plain": {},
    "error_on_requires_action": {"error_on_requires_action": "true"},
    "payment_method_types": {"payment_method_types": ["card"]},
    "automatic_methods": {"automatic_payment_methods": {"enabled": "true"}},
    "shipping": {"shipping": {"name": "Ada", "address": {"line1": "1 High St", "country": "GB"}}},
    "capture_method": {"capture_method": "automatic"},
    "saving": {"setup_future_usage": "off_session"},
    "saving_with_types": {"setup_future_usage": "off_session", "payment_method_types": ["card"]},
}


def made_for(stripe, path, ticket):
    return [item for item in stripe.list(path) if item["metadata"].get("ticket") == ticket]


def pay(gate, customer, card, **params):
    usual = {"amount": 5000, "currency": "usd", "confirm": "true", "payment_method": card}
    return gate.call("POST", "/v1/payment_intents", customer=customer, **usual | params)


@each_write
def test_a_write_is_made_once_however_it_is_retried(stripe, gate, write, key):
    path, params = write

    first, same_key, new_key = (
        gate.call("POST", path, key=used, metadata={"ticket": key}, **params)
        for used in ("a", "a", "b")
    )

    [made] = made_for(stripe, path, key)
    assert first.json["id"] == same_key.json["id"] == made["id"]
    assert (made["amount"], request_in(new_key)["status"]) == (params["amount"], "held")


@each_write
def test_a_write_whose_reply_is_lost_is_found_and_not_sent_again(stripe, gate, write, key):
    path, params = write
    gate.stripe.loses_next_reply = True
    lost = request_in(gate.call("POST", path, metadata={"ticket": key}, **params))

    gate.sweep(after=60)

    assert (lost["status"], gate.status(lost["id"])) == ("unknown", "executed")
    assert (len(made_for(stripe, path, key)), gate.stripe.writes) == (1, 1)


def test_a_held_refund_is_paid_when_it_is_approved(stripe, gate, charge):
    held = request_in(gate.call("POST", "/v1/refunds", charge=charge, amount=30000))
    assert stripe.list("/v1/refunds", charge=charge) == []

    gate.approve(held["id"])

    assert [refund["amount"] for refund in stripe.list("/v1/refunds", charge=charge)] == [30000]


def test_a_refund_of_an_intent_takes_all_of_it_and_is_expanded(stripe, gate, customer):
    intent = stripe.pay(amount=20000, customer=customer)["id"]

    reply = gate.call("POST", "/v1/refunds", payment_intent=intent, expand=["charge"])

    assert (reply.json["amount"], reply.json["charge"]["amount_refunded"]) == (20000, 20000)
    assert ids(stripe.list("/v1/refunds", payment_intent=intent)) == [reply.json["id"]]


def test_a_refund_made_around_the_gate_is_seen_as_a_duplicate(stripe, gate, charge):
    stripe.post("/v1/refunds", charge=charge, amount=5000)

    reply = gate.call("POST", "/v1/refunds", charge=charge, amount=5000)

    assert ("DUPLICATE_REFUND_WINDOW" in codes(reply), gate.stripe.writes) == (True, 0)


def test_a_refund_of_a_disputed_charge_is_denied(stripe, gate):
    charge = stripe.pay(DISPUTED)["latest_charge"]
    settled(lambda: stripe.get(f"/v1/charges/{charge}")["disputed"])

    reply = gate.call("POST", "/v1/refunds", charge=charge, amount=5000)

    assert ("DISPUTE_OPEN" in codes(reply), gate.stripe.writes) == (True, 0)


@pytest.mark.parametrize("way", WAYS_TO_PAY)
def test_a_payment_is_taken_however_the_agent_writes_it(stripe, gate, customer, way):
    reply = pay(gate, customer, stripe.card(), **WAYS_TO_PAY[way])

    assert (reply.status_code, reply.json.get("client_secret")) == (200, None), reply.text
    [intent] = stripe.list("/v1/payment_intents", customer=customer)
    assert (intent["status"], intent["amount_received"]) == ("succeeded", 5000)


@pytest.mark.parametrize("token", [DECLINED, NEEDS_AUTHENTICATION])
def test_a_declined_payment_fails_and_nothing_waits(stripe, gate, customer, token):
    reply = pay(gate, customer, stripe.card(token))

    [intent] = stripe.list("/v1/payment_intents", customer=customer)
    assert (reply.status_code, request_in(reply)["status"]) == (402, "failed")
    assert intent["status"] in ("requires_payment_method", "canceled")
    assert intent["client_secret"] not in reply.text


def test_a_listed_call_is_sent(stripe, gate, customer):
    path = f"/v1/customers/{customer}"

    gate.call("POST", path, name="Renamed")
    assert stripe.get(path)["name"] == "Renamed"

    gate.call("DELETE", path)
    assert stripe.get(path)["deleted"]


@each_write
def test_a_write_that_was_made_by_hand_is_found_in_stripes_lists(stripe, gate, write):
    path, params = write
    by_hand = stripe.post(path, **params)

    held = request_in(gate.call("POST", path, **params))

    assert (held["status"], gate.stripe.writes) == ("held", 0)
    assert by_hand["id"] in [each["stripe_id"] for each in held["related"]]
