"""Refunds as Stripe really has them: waiting, impossible, by other routes, and in thin events."""

import pytest

from chalicelib.domain.identity.agents import Mode
from chalicelib.gate.operate import admin
from chalicelib.sandbox.dev import AGENT
from tests.support.world import OPERATOR, codes, request_in


def fact(world, request_id, name):
    return world.receipts(request_id)[0]["facts"][name]


@pytest.mark.parametrize(
    ("status", "awaited"), [("pending", "Stripe balance"), ("requires_action", "bank details")]
)
def test_a_refund_that_waits_is_spent_and_says_what_for(world, status, awaited):
    world.books.next_refund_status = status

    request = world.submit().json

    assert request["status"] == "executed"
    assert awaited in request["next_step"] and "It is done" not in request["next_step"]
    assert codes(world.refund()) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]

    world.books.complete(request["result"]["id"])
    world.deliver_events()

    assert world.request(request["id"])["next_step"].startswith("It is done")
    assert [r["event"] for r in world.receipts(request["id"])][2:] == ["request.progressed"]


@pytest.mark.parametrize("amount", [None, 100])
def test_a_charge_whose_dispute_was_lost_is_denied(world, amount):
    world.books.dispute(world.charge, "lost")

    reply = world.refund(amount)

    assert (codes(reply)[0], world.stripe.writes) == ("EXCEEDS_REFUNDABLE", [])
    assert "dispute was lost" in reply.json["error"]["message"]


def test_an_uncaptured_payment_must_be_canceled_instead(world):
    message = world.refund(None, charge=world.new_charge(captured=False)).json["error"]["message"]

    assert message.startswith("The refund was denied")
    assert "must be canceled instead" in message and world.stripe.writes == []


def partly_captured(world, **how):
    charge = world.new_charge(20000, customer=world.customer, captured=False)
    world.books.capture(charge, 15000, **how)
    return charge


@pytest.mark.parametrize("as_refund", [True, False])
def test_what_a_partial_capture_released_is_no_refund(world, as_refund):
    charge = partly_captured(world, as_refund=as_refund)
    world.deliver_events()

    reply = world.refund(None, charge=charge)

    assert (reply.status_code, reply.json["amount"]) == (200, 15000)
    assert fact(world, reply.headers["Request-Id"], "customer.count_30d") == 0


def test_a_real_refund_of_that_same_amount_still_is_one(world):
    charge = partly_captured(world)
    world.books.refund(charge, amount=5000)

    held = world.refund(None, charge=charge)

    assert (codes(held), request_in(held)["amount"]) == (["DUPLICATE_REFUND_WINDOW"], 10000)


@pytest.mark.parametrize(("route", "kind"), [("refunds", "refund"), ("refund", "charge")])
def test_the_routes_under_a_charge_are_refunds(world, route, kind):
    world.use_policy(calls={f"POST /v1/charges/*/{route}": "allow"})

    def refund(amount):
        return world.call("POST", f"/v1/charges/{world.charge}/{route}", data={"amount": amount})

    assert refund(24000).json["object"] == kind
    assert {"DUPLICATE_REFUND_WINDOW", "OVER_APPROVAL_THRESHOLD"} <= {*codes(refund(30000))}
    assert world.refunded() == 24000


def test_a_policy_that_held_that_route_still_does(world):
    world.use_policy(calls={"POST /v1/charges/*/refunds": "hold"})

    reply = world.call("POST", f"/v1/charges/{world.charge}/refunds", data={"amount": 100})

    assert codes(reply) == ["CALL_NEEDS_APPROVAL"]
    assert "CALL_NEEDS_APPROVAL" in world.page(request_in(reply)["id"]).text


def test_observed_on_the_route_that_answers_with_the_charge_it_counts_once(world):
    admin.set_agent(world.gate, AGENT, OPERATOR, policy=None, mode=Mode.OBSERVE)
    world.call("POST", f"/v1/charges/{world.charge}/refund", data={"amount": 100})
    admin.set_agent(world.gate, AGENT, OPERATOR, policy=None, mode=Mode.ENFORCE)

    assert fact(world, world.held(100), "charge.amount_refunded") == 100


def test_thin_events_are_followed(world):
    paid, held = world.submit().json, world.held(charge=(disputed := world.new_charge()))
    world.events.clear()
    world.books.fail_later(paid["result"]["id"])
    world.books.dispute(disputed)

    replies = [world.webhook(world.books.thin(event)) for event in world.events]

    assert {reply.status_code for reply in replies} == {200}
    assert (world.status(paid["id"]), world.status(held)) == ("failed", "denied")


@pytest.mark.parametrize(
    ("kind", "related", "status"),
    [
        ("v1.refund.failed", {"id": "re_elsewhere", "type": "refund"}, 200),
        ("v1.billing.meter.no_meter_found", None, 200),
        ("v1.refund.failed", {"id": "../account", "type": "refund"}, 400),
    ],
)
def test_other_thin_events_change_nothing(world, kind, related, status):
    event = {"object": "v2.core.event", "type": kind, "related_object": related}

    assert (world.webhook(event).status_code, world.stripe.writes) == (status, [])
