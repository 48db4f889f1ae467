"""A person can always settle an unknown outcome, and the record says on what evidence."""

import pytest

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.pay.resolve import resolve
from chalicelib.sandbox.stripe.api import Fault
from tests.support.actions import by_json, made, trust_payees
from tests.support.visitor import Visitor
from tests.support.world import OPERATOR


def unknown_payout(world, fault, **changes):
    trust_payees(world)
    world.stripe.faults.append(fault)
    request = by_json(world, "payout", **changes).json
    assert request["status"] == "unknown"
    return request["id"]


def settle(world, request_id, ending, stripe_id=None):
    return resolve(world.gate.within(), request_id, Status(ending), OPERATOR, stripe_id)


@pytest.mark.parametrize("later", [HOUR, 2 * DAY])
def test_a_payout_is_found_behind_any_number_of_later_ones(world, later):
    lost = unknown_payout(world, Fault.FAIL)
    world.clock.advance(later)
    for _ in range(12_000):
        world.books.payout(100, "usd")
    calls = len(world.stripe.calls)

    assert settle(world, lost, "failed").status is Status.EXECUTED
    assert len(world.stripe.calls) == calls + 1


def test_one_that_was_never_made_is_settled_after_a_bounded_search(world):
    lost = unknown_payout(world, Fault.FAIL_EARLY)
    world.clock.advance(2 * DAY)
    for _ in range(6000):
        world.books.payout(100, "usd")
    calls = len(world.stripe.calls)

    assert settle(world, lost, "failed").status is Status.FAILED
    assert len(world.stripe.calls) <= calls + 5
    assert world.receipts(lost)[-1]["stripe_searched"] is True


@pytest.mark.parametrize("status", [401, 403])
def test_if_stripe_cannot_be_searched_a_persons_word_stands_and_the_receipt_says_so(world, status):
    lost = unknown_payout(world, Fault.FAIL)
    world.stripe.refuse_key(status, "GET /v1/payouts")
    reviewer = Visitor(world).sign_in()

    page = reviewer.press(reviewer.open(f"/requests/{lost}"), "It was made")

    assert world.status(lost) == "executed"
    assert world.receipts(lost)[-1]["stripe_searched"] is False
    assert "though Stripe could not be searched" in page.text
    assert len(made(world, "payout")) == 1


def test_a_wrong_word_is_put_right_once_stripe_can_be_searched(world):
    lost = unknown_payout(world, Fault.FAIL)
    world.stripe.refuse_key(403, "GET")
    settle(world, lost, "failed")
    world.stripe.accept_key()

    world.sweep(after=MINUTE, times=2)

    assert world.status(lost) == "executed"
    assert any(mail.subject.startswith("Paid after all") for mail in world.mail)


def test_one_payment_settles_only_one_request(world):
    world.use_policy(
        disable=["PRIOR_ATTEMPT_IN_FLIGHT", "DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    )
    world.stripe.faults.extend([Fault.FAIL_EARLY] * 2)
    first, second = (world.submit().json["id"] for _ in range(2))
    by_hand = world.books.refund(world.charge, amount=24000)["id"]
    settle(world, first, "executed", by_hand)

    for _ in range(2):
        with pytest.raises(
            InvalidInputError, match=f"already on record as the payment for {first}"
        ):
            settle(world, second, "executed", by_hand)
        world.clock.advance(40 * DAY)

    assert world.status(second) == "unknown"


def test_a_payout_to_another_bank_does_not_settle_it(world):
    lost = unknown_payout(world, Fault.FAIL_EARLY)
    elsewhere = world.books.payout(5000, "usd", destination="ba_other")["id"]

    with pytest.raises(InvalidInputError, match="Check the id"):
        settle(world, lost, "executed", elsewhere)


def test_the_watch_after_a_persons_word_ends_only_with_a_look_that_stripe_answered(world):
    lost = unknown_payout(world, Fault.FAIL)
    world.stripe.refuse_key(403, "GET")
    settle(world, lost, "failed")
    world.sweep(after=8 * DAY, times=2)
    world.stripe.accept_key()

    world.sweep(after=HOUR)

    assert world.status(lost) == "executed"


def test_a_right_word_is_not_later_taken_for_a_second_payment(world):
    lost = unknown_payout(world, Fault.FAIL)
    world.stripe.refuse_key(403, "GET")
    settle(world, lost, "executed")
    world.stripe.accept_key()

    world.sweep(after=MINUTE, times=2)

    assert world.request(lost)["result"]["id"] == made(world, "payout")[0]["id"]
    assert not any("twice" in mail.subject for mail in world.mail)


def test_a_call_cannot_be_searched_for_and_its_receipt_says_so(world):
    world.use_policy(calls={"POST /v1/customers": "allow"})
    world.stripe.faults.append(Fault.FAIL)
    lost = world.call("POST", "/v1/customers").headers["Request-Id"]

    settle(world, lost, "executed")

    assert world.receipts(lost)[-1]["stripe_searched"] is False
