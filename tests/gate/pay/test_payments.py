"""A payment is sent as Stripe takes it today, whichever way the agent wrote it."""

import pytest

from chalicelib.domain.actions.params import parse_params
from chalicelib.domain.actions.payment import Payment
from chalicelib.domain.documents import digest
from chalicelib.sandbox.stripe.api import Fault
from chalicelib.sandbox.stripe.payments import NEEDS_AUTHENTICATION, NEEDS_CUSTOMER, PROCESSING
from chalicelib.sandbox.stripe.routes import parse
from tests.support.actions import by_form, by_json, made

OFF_SESSION = {"off_session": "true"}
CARDS = {"allowed_payment_method_types": {"0": "card"}}
SAVED = {"setup_future_usage": "off_session"}
NO_REDIRECTS = {"automatic_payment_methods": {"enabled": "true", "allow_redirects": "never"}}
RETURN = {"return_url": "https://shop.example/done"}


def sent(world):
    params = parse(world.stripe.writes[0].params)
    always = ("customer", "amount", "currency", "confirm", "metadata")
    return {name: value for name, value in params.items() if name not in always}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, OFF_SESSION),
        ({"error_on_requires_action": "true"}, OFF_SESSION),
        ({"off_session": "false"}, OFF_SESSION),
        ({"off_session": "recurring"}, {"off_session": "recurring"}),
        ({"confirmation_method": "manual"}, OFF_SESSION),
        ({"payment_method_types[]": "card"}, OFF_SESSION | CARDS),
        (
            {"payment_method_types[0]": "card", "automatic_payment_methods[enabled]": "false"},
            OFF_SESSION | CARDS,
        ),
        ({"capture_method": "automatic"}, OFF_SESSION | {"capture_method": "automatic"}),
        (
            {"shipping[name]": "Ada", "shipping[address][city]": "Leeds"},
            OFF_SESSION | {"shipping": {"name": "Ada", "address": {"city": "Leeds"}}},
        ),
        (SAVED, SAVED | NO_REDIRECTS),
        (SAVED | RETURN, SAVED | RETURN),
        (
            SAVED | {"payment_method_types[0]": "card"},
            SAVED | CARDS | {"return_url": "https://example.com/unused"},
        ),
    ],
)
def test_what_agents_send_becomes_a_call_that_stripe_takes(world, given, expected):
    reply = by_form(world, "payment", **given)

    assert (reply.status_code, reply.json["status"]) == (200, "succeeded")
    assert sent(world) == expected | {"payment_method": "pm_card_visa"}


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"capture_method": "manual"}, "capture_method"),
        (SAVED | OFF_SESSION, "setup_future_usage"),
        ({"shipping[name]": "Ada"}, "shipping[address]"),
        ({"application_fee_amount": "100"}, "application_fee_amount"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_name(world, given, named):
    reply = by_form(world, "payment", **given)

    assert (reply.status_code, reply.json["error"]["param"]) == (400, named)
    assert world.stripe.writes == []


def test_a_card_that_needs_its_holder_is_declined_and_nothing_waits(world):
    reply = by_form(world, "payment", payment_method=NEEDS_AUTHENTICATION)

    assert (reply.status_code, reply.json["error"]["code"]) == (402, "authentication_required")
    assert world.books.all("payment_intent", status="requires_action") == []


def test_a_payment_that_is_processing_counts_as_made(world):
    assert by_json(world, "payment", payment_method=PROCESSING).json["status"] == "executed"


def test_the_fingerprint_is_of_what_the_agent_gave_and_not_of_what_is_sent():
    given = {"customer": "cus_1", "amount": 1, "currency": "usd", "payment_method_types": ["card"]}

    payment = parse_params(Payment, given | {"error_on_requires_action": True}, form=False)

    assert payment.fingerprint == digest(["payment", given])


@pytest.mark.parametrize("fault", [None, Fault.DROP, Fault.FAIL])
def test_no_intent_is_left_waiting_for_an_absent_customer(world, fault):
    world.stripe.faults.extend([fault] if fault else [])

    request_id = by_json(world, "payment", payment_method=NEEDS_CUSTOMER).json["id"]
    world.sweep(after=60)

    assert [intent["status"] for intent in made(world, "payment")] == ["canceled"]
    assert world.status(request_id) == "failed"
