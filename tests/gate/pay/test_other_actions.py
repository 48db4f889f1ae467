"""Credits, payouts, transfers, payments and listed calls, through both doors."""

import pytest

from chalicelib.domain.text import DAY
from chalicelib.sandbox.stripe.api import Fault
from chalicelib.sandbox.stripe.payments import DECLINED_CARD
from tests.support.actions import ACTIONS, by_form, by_json, made, trust_payees
from tests.support.world import codes, request_in

each_action = pytest.mark.parametrize("action", ACTIONS)
each_door = pytest.mark.parametrize("door", [by_form, by_json])


@each_action
@each_door
def test_the_first_is_made_and_its_retry_is_held(world, action, door):
    trust_payees(world)

    first, retry = door(world, action), door(world, action)

    (one,) = made(world, action)
    assert first.status_code == 200
    assert one["amount"] == (-5000 if action == "credit" else 5000)
    assert one["metadata"]["payonce_request"] == first.headers["Request-Id"]
    assert codes(retry) == ["DUPLICATE_WINDOW"]

    world.approve(request_in(retry)["id"])
    assert len(made(world, action)) == 2


@each_action
def test_another_amount_or_another_month_is_no_duplicate(world, action):
    trust_payees(world)

    by_json(world, action)
    by_json(world, action, amount=5001)
    world.clock.advance(30 * DAY)
    by_json(world, action)

    assert len(made(world, action)) == 3


@each_action
def test_a_lost_reply_is_found_again_and_blocks_retries_meanwhile(world, action):
    trust_payees(world)
    world.stripe.faults.append(Fault.FAIL)

    lost = by_json(world, action).json
    assert lost["status"] == "unknown"
    assert codes(by_form(world, action))[0] == "PRIOR_ATTEMPT_IN_FLIGHT"
    world.sweep(after=60)

    (one,) = made(world, action)
    assert world.request(lost["id"])["result"]["id"] == one["id"]


@each_action
def test_a_key_means_the_same_at_both_doors(world, action):
    trust_payees(world)

    assert by_form(world, action, key="k").json == by_json(world, action, key="k").json["result"]


def test_a_credit_after_a_refund_of_the_same_amount_is_held(world):
    world.refund(5000)

    assert codes(by_form(world, "credit")) == ["DUPLICATE_CUSTOMER_AMOUNT"]
    assert made(world, "credit") == []


def test_a_refund_after_a_credit_of_the_same_amount_is_held(world):
    by_form(world, "credit")

    assert codes(world.refund(5000)) == ["DUPLICATE_CUSTOMER_AMOUNT"]


def test_charging_a_customer_is_not_money_going_back_to_them(world):
    by_form(world, "payment")

    assert world.refund(5000).status_code == 200


@pytest.mark.parametrize("action", ["payout", "transfer"])
def test_a_payee_never_seen_is_held_until_this_agent_has_paid_them(world, action):
    first = by_json(world, action)
    assert (codes(first), made(world, action)) == (["NEW_PAYEE"], [])

    world.approve(first.json["id"])

    assert by_json(world, action, amount=100).status_code == 200
    other = world.add_agent("other")
    assert codes(by_json(world, action, amount=200, as_agent=other)) == ["NEW_PAYEE"]


def test_a_payee_whose_only_payout_failed_is_new_again(world):
    world.approve(by_json(world, "payout").json["id"])
    world.books.fail_later(made(world, "payout")[0]["id"])
    world.deliver_events()

    assert codes(by_json(world, "payout", amount=100)) == ["NEW_PAYEE"]


def test_the_default_bank_is_not_asked_for_and_matches_any(world):
    trust_payees(world)

    first = by_json(world, "payout", destination=None)

    assert first.json["target"] == "default account"
    assert {call.path for call in world.stripe.calls} == {"/v1/payouts"}
    assert "destination" not in world.stripe.writes[0].params
    assert codes(by_json(world, "payout", destination="ba_any")) == ["DUPLICATE_WINDOW"]


def test_a_payment_never_waits_for_a_customer_or_shows_its_secret(world):
    reply = by_form(world, "payment")

    assert "off_session=true" in world.stripe.writes[0].params
    assert reply.json["client_secret"] is None
    assert "_secret_" not in world.table_text()


def test_a_declined_payment_fails_with_stripes_error_and_no_secret(world):
    reply = by_form(world, "payment", payment_method=DECLINED_CARD)

    assert (reply.status_code, reply.json["error"]["code"]) == (402, "card_declined")
    assert "_secret_" not in reply.text
    assert by_form(world, "payment").status_code == 200


def test_a_decline_whose_reply_was_lost_is_found_to_have_failed(world):
    world.stripe.faults.append(Fault.FAIL)
    lost = by_json(world, "payment", payment_method=DECLINED_CARD).json["id"]

    world.sweep(after=60)

    assert world.status(lost) == "failed"


@pytest.mark.parametrize(
    ("action", "params", "named"),
    [
        ("payment", {"transfer_data[destination]": "acct_1"}, "transfer_data"),
        ("payment", {"on_behalf_of": "acct_1"}, "on_behalf_of"),
        ("payment", {"confirm": None}, "confirm"),
        ("payment", {"confirm": "false"}, "confirm"),
        ("payment", {"customer": None}, "customer"),
        ("payment", {"error_on_requires_action": "false"}, "error_on_requires_action"),
        ("payout", {"payout_method": "pm_1"}, "payout_method"),
        ("transfer", {"amount": None}, "amount"),
        ("credit", {"amount": "5000"}, "amount"),
        ("credit", {"amount": "--5000"}, "amount"),
        ("credit", {"amount": "-0"}, "amount"),
        ("credit", {"customer": "cus_other"}, "customer"),
    ],
)
def test_what_is_not_quite_the_action_is_refused_by_name(world, action, params, named):
    reply = by_form(world, action, **params)

    assert (reply.status_code, reply.json["error"]["param"]) == (400, named)
    assert world.stripe.writes == []


def test_a_listed_call_is_sent_and_has_receipts(world):
    world.use_policy(calls={"POST /v1/customers/*": "allow"})

    reply = world.call("POST", f"/v1/customers/{world.customer}", data={"name": "New Name"})

    assert reply.json["name"] == world.books.objects[world.customer]["name"] == "New Name"
    receipts = world.receipts(reply.headers["Request-Id"])
    assert [(r["action"], r["status"]) for r in receipts] == [
        ("call", "executing"),
        ("call", "executed"),
    ]


def test_a_call_listed_as_hold_waits_even_if_another_pattern_allows_it(world):
    world.use_policy(calls={"DELETE /v1/*/*": "allow", "DELETE /v1/customers/*": "hold"})

    reply = world.call("DELETE", f"/v1/customers/{world.customer}")
    assert (codes(reply), world.stripe.writes) == (["CALL_NEEDS_APPROVAL"], [])

    world.approve(request_in(reply)["id"])
    assert world.books.objects[world.customer]["deleted"]


def test_a_calls_lost_reply_is_settled_by_sending_it_again_under_its_key(world):
    world.use_policy(calls={"POST /v1/customers": "allow"})
    world.stripe.faults.append(Fault.DROP)
    lost = request_in(world.call("POST", "/v1/customers", data={"name": "Once"}))["id"]

    world.sweep(after=60)

    assert world.status(lost) == "executed"
    assert len(world.books.all("customer", name="Once")) == 1


def test_listing_a_call_opens_no_way_around_an_action(world):
    world.use_policy(calls={"POST /v1/*": "allow", "POST /v1/*/*/*": "allow"}, actions=[])

    for action in ACTIONS:
        assert "ACTION_NOT_PERMITTED" in codes(by_form(world, action))
    assert "ACTION_NOT_PERMITTED" in codes(world.refund())
    assert by_form(world, "credit", amount=" -5000").status_code == 400
    assert by_form(world, "payment", confirm="1").status_code == 400
    assert world.stripe.writes == []


@pytest.mark.parametrize(
    "name",
    ["transfer_data[destination]", "data[transfer_data][amount]", "metadata[payonce_request]"],
)
def test_a_listed_call_cannot_divert_money_or_forge_the_tag(world, name):
    world.use_policy(calls={"POST /v1/customers": "allow"})

    assert world.call("POST", "/v1/customers", data={name: "x"}).status_code == 400
    assert world.stripe.writes == []


def test_a_calls_parameters_never_become_the_stripe_librarys_options(world):
    world.use_policy(calls={"POST /v1/customers": "allow"})

    world.call("POST", "/v1/customers", data={"stripe_account": "acct_1", "api_key": "sk_other"})

    (call,) = world.stripe.writes
    assert call.params == "stripe_account=acct_1&api_key=sk_other"
    assert call.headers["authorization"] == "Bearer sk_test_sandbox"
    assert "stripe-account" not in call.headers


def test_an_intent_that_was_made_and_never_confirmed_is_not_a_payment(world):
    world.stripe.faults.append(Fault.FAIL_EARLY)
    request_id = by_json(world, "payment").json["id"]
    tag = {"payonce_request": request_id}
    intent = world.books.pay(5000, "usd", customer=world.customer, metadata=tag)
    intent["status"] = "requires_confirmation"

    world.webhook({"type": "payment_intent.created", "data": {"object": intent}})
    world.sweep(after=60, times=6)

    assert world.status(request_id) == "unknown" and "Needs a person" in world.mail[0].subject
