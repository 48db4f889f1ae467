"""An agent that obeys each reply, however late, never pays one intent twice by itself."""

import pytest

from chalicelib.domain.text import DAY, HOUR
from chalicelib.gate.operate import admin
from chalicelib.sandbox.stripe.api import Fault
from chalicelib.sandbox.stripe.payments import DECLINED_CARD
from tests.support.actions import ACTIONS, by_json, made, trust_payees
from tests.support.policies import rule, var
from tests.support.world import OPERATOR, codes, request_in


def expire(world, request_id):
    world.sweep(after=72 * HOUR)


def reject(world, request_id):
    world.reject(request_id)


def withdraw(world, request_id):
    world.call("POST", f"/v1/gate/requests/{request_id}/cancel")


ENDINGS = pytest.mark.parametrize("end", [expire, reject, withdraw])
NEEDS_A_TICKET = rule({"!": var("metadata.ticket")}, "NO_TICKET", "deny")


@ENDINGS
@pytest.mark.parametrize("wait", [25 * HOUR, 30 * DAY - 1])
def test_a_duplicate_that_ended_unpaid_keeps_its_window_open(world, end, wait):
    first = world.refund().json["id"]
    end(world, world.held(24000))
    world.clock.advance(wait)

    again = world.refund()

    assert world.refunded() == 24000
    assert codes(again)[0] == "DUPLICATE_REFUND_WINDOW"
    assert first in again.json["error"]["message"]
    assert first in world.page(request_in(again)["id"]).text


@ENDINGS
def test_it_closes_after_thirty_days(world, end):
    world.refund()
    end(world, world.held(24000))
    world.clock.advance(30 * DAY)

    world.refund()

    assert world.refunded() == 48000


@ENDINGS
@pytest.mark.parametrize("action", ACTIONS)
def test_so_it_is_for_every_action(world, end, action):
    trust_payees(world)
    by_json(world, action)
    end(world, by_json(world, action).json["id"])
    world.clock.advance(2 * DAY)

    assert codes(by_json(world, action))[0] == "DUPLICATE_WINDOW"
    assert len(made(world, action)) == 1


def test_it_stays_open_to_the_same_money_sent_another_way(world):
    world.refund(5000)
    withdraw(world, world.held(5000))
    world.clock.advance(2 * DAY)

    assert by_json(world, "credit", amount=700).json["status"] == "executed"
    assert codes(by_json(world, "credit")) == ["DUPLICATE_CUSTOMER_AMOUNT"]


@ENDINGS
def test_every_reply_about_it_names_the_earlier_payment(world, end):
    first = world.refund().json["id"]
    duplicate = request_in(world.refund(key="retry"))["id"]
    end(world, duplicate)
    arguments = {"name": "get_request", "arguments": {"id": duplicate}}
    by_mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments}
    listed = world.call("GET", "/v1/gate/requests").json["data"]

    said = [
        world.refund(key="retry").json["error"]["message"],
        world.request(duplicate)["next_step"],
        next(each for each in listed if each["id"] == duplicate)["next_step"],
        world.call("POST", "/v1/gate/mcp", json=by_mcp).json["result"]["content"][0]["text"],
    ]

    assert all(first in text and "ask again with" not in text for text in said), said


def test_the_event_names_it_too(world):
    first = world.refund().json["id"]
    withdraw(world, world.held(24000))

    assert f"({first}) on this charge went through" in world.topic.pushes[-1].message


def test_a_hold_whose_retry_was_paid_instead_is_not_asked_for_again(world):
    world.use_policy(rules=[rule({"==": [var("now.weekday"), "wed"]})])
    original, retry = world.held(24000), world.held(24000)
    world.approve(retry)
    expire(world, original)

    assert "it is done" in world.request(original)["next_step"]
    assert codes(world.refund()) == ["DUPLICATE_REFUND_WINDOW"]
    assert world.refunded() == 24000


def test_a_duplicate_of_what_was_never_paid_may_be_asked_for_again(world):
    world.use_policy(rules=[rule({"==": [var("now.weekday"), "wed"]})])
    world.held(24000)
    retry = world.held(24000)
    expire(world, retry)

    assert "ask again with a new Idempotency-Key" in world.request(retry)["next_step"]
    assert world.refund().status_code == 200


def test_a_failure_that_was_made_good_is_not_asked_for_a_third_time(world):
    world.books.fail_later(world.refund(key="first").json["id"])
    world.deliver_events()
    assert "ask again" in world.refund(key="first").json["error"]["message"]
    second = world.refund(key="second").json["id"]
    world.clock.advance(2 * DAY)

    message = world.refund(key="first").json["error"]["message"]

    assert second in message and "ask again with" not in message


def test_stripes_refusal_of_a_duplicate_names_the_payment_that_went_through(world):
    trust_payees(world)
    first = by_json(world, "payment").json["result"]["id"]
    declined = {"payment_method": DECLINED_CARD, "key": "retry"}
    world.approve(by_json(world, "payment", **declined).json["id"])

    error = by_json(world, "payment", **declined).json["error"]

    assert error["code"] == "card_declined"
    assert error["gate_request"]["failure"]["message"] in error["message"]
    assert first in error["message"] and "do not ask for it again" in error["message"]


def test_a_retry_that_was_told_to_wait_out_a_freeze_is_still_a_duplicate(world):
    world.refund()
    admin.set_freeze(world.gate, True, OPERATOR)
    assert codes(world.refund(key="retry"))[0] == "AGENT_FROZEN"
    world.clock.advance(3 * DAY)
    admin.set_freeze(world.gate, False, OPERATOR)

    assert codes(world.refund(key="retry")) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    assert world.refunded() == 24000


def test_so_is_one_that_met_its_first_attempt_in_flight(world):
    world.stripe.faults.append(Fault.DROP)
    world.refund()
    assert codes(world.refund(key="retry"))[0] == "PRIOR_ATTEMPT_IN_FLIGHT"
    world.sweep(after=2 * DAY)

    assert codes(world.refund(key="retry")) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    assert world.refunded() == 24000


def test_a_denial_for_something_left_out_says_what_to_add_and_to_use_a_new_key(world):
    world.use_policy(rules=[NEEDS_A_TICKET])

    message = world.refund(key="a").json["error"]["message"]

    assert "no `metadata[ticket]`" in message and "new Idempotency-Key" in message
    assert world.refund(key="b", **{"metadata[ticket]": "4821"}).status_code == 200


def test_it_does_not_if_that_would_not_be_enough_or_would_pay_twice(world):
    world.use_policy(rules=[NEEDS_A_TICKET])
    first = world.refund(**{"metadata[ticket]": "4821"}).json["id"]
    disputed = world.new_charge()
    world.books.dispute(disputed)

    repeat, hopeless = (world.refund(charge=c).json["error"] for c in (world.charge, disputed))

    assert first in repeat["message"]
    assert all("new Idempotency-Key" not in error["message"] for error in (repeat, hopeless))


def test_too_much_is_told_what_is_left_unless_it_may_be_a_retry(world):
    assert "$600.00 is left" in world.refund(70000).json["error"]["message"]
    world.approve(world.held(40000))

    assert "is left to refund. If" not in world.refund(40000).json["error"]["message"]


def test_a_duplicate_of_what_was_rejected_is_not_asked_for_again(world):
    original, retry = world.held(), world.held()
    world.reject(original)
    expire(world, retry)

    said = world.request(retry)["next_step"]

    assert f"({original}) on this charge was rejected" in said and "Do not retry it" in said


def test_a_retry_that_met_an_outage_is_judged_as_of_its_first_try(world):
    first = world.refund().json["id"]
    world.stripe.refuse_key()
    assert world.refund(key="retry").status_code == 503
    world.clock.advance(3 * DAY)
    world.stripe.accept_key()

    held = request_in(world.refund(key="retry"))

    assert (held["status"], world.refunded()) == ("held", 24000)
    assert all(word in world.page(held["id"]).text for word in (first, "DUPLICATE_REFUND_WINDOW"))


def test_a_first_request_that_met_an_outage_leaves_no_mark(world):
    world.stripe.refuse_key()
    world.refund()
    world.stripe.accept_key()
    world.refund()
    world.clock.advance(DAY)

    world.refund(500)

    assert world.refunded() == 24500


def test_a_refund_that_stripe_has_yet_to_complete_is_not_called_done(world):
    world.books.next_refund_status = "requires_action"
    first, retry = world.refund().json["id"], world.held(24000)
    withdraw(world, retry)
    assert "yet to complete" in (said := world.request(retry)["next_step"]) and "done" not in said

    world.books.complete(first)
    world.deliver_events()

    assert "it is done" in world.request(retry)["next_step"]
