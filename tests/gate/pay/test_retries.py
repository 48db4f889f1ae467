"""However a refund is retried, Stripe pays it once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from chalicelib.domain.text import DAY
from chalicelib.sandbox.stripe.api import Fault
from tests.support.ministack import eventually
from tests.support.world import codes, request_in

RETRIES = {
    "under a new key": lambda w: w.refund(key="second"),
    "with no key": lambda w: w.refund(),
    "reworded": lambda w: w.refund(
        reason="duplicate", headers={"Payonce-Note": "again"}, **{"metadata[try]": "2"}
    ),
    "naming the PaymentIntent": lambda w: w.refund(
        payment_intent=w.books.objects[w.charge]["payment_intent"]
    ),
    "for a cent less": lambda w: w.refund(23999),
    "for whatever is left": lambda w: w.refund(None),
    "through the other door": lambda w: w.submit(),
    "by another agent": lambda w: w.refund(as_agent=w.add_agent("other")),
}


@pytest.mark.parametrize("retry", RETRIES.values(), ids=RETRIES)
def test_a_retry_is_held(world, retry):
    first = world.refund(key="first")

    again = retry(world)

    assert request_in(again)["status"] == "held"
    assert "DUPLICATE_REFUND_WINDOW" in codes(again)
    assert request_in(again)["related"][0]["stripe_id"] == first.json["id"]
    assert world.refunded() == 24000


def test_a_retry_on_the_customers_next_charge_is_held(world):
    world.refund()
    next_charge = world.new_charge(customer=world.customer)

    assert codes(world.refund(charge=next_charge)) == [
        "DUPLICATE_CUSTOMER_AMOUNT",
        "CUSTOMER_VELOCITY",
    ]
    assert world.refunded(next_charge) == 0


def test_the_same_amount_for_someone_else_is_paid(world):
    world.refund()
    strangers = [world.new_charge(), world.new_charge()]

    for charge in strangers:
        world.refund(charge=charge)

    assert [world.refunded(charge) for charge in strangers] == [24000, 24000]


def test_a_retry_while_the_first_is_in_flight_is_denied_and_keeps_its_key(world):
    world.stripe.faults.append(Fault.STALL)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(world.refund, key="first")
        eventually(world.refunded)
        early = world.refund(key="second")
        world.standin.unstalled.set()
    live = first.result().headers["Request-Id"]

    assert (early.status_code, codes(early)[0]) == (403, "PRIOR_ATTEMPT_IN_FLIGHT")
    assert live in early.json["error"]["message"]
    assert "may still succeed" in early.json["error"]["message"]
    assert codes(world.refund(key="second")) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    assert world.refunded() == 24000


def test_32_retries_at_once_pay_one(world):
    replies = world.at_once([lambda n=n: world.refund(key=f"try-{n}") for n in range(32)])

    statuses = [reply.status_code for reply in replies]
    assert statuses.count(200) == 1
    assert set(statuses) <= {200, 400, 403}
    assert len(world.stripe.writes) == 1
    assert len(world.mail) <= 1


def test_32_calls_at_once_under_one_key_all_get_the_one_refund(world):
    replies = world.at_once([lambda: world.refund(key="same")] * 32)

    assert {reply.json.get("id") for reply in replies} == {world.books.all("refund")[0]["id"]}
    assert len(world.stripe.writes) == 1


def test_a_refund_after_one_in_the_dashboard_is_held(world):
    by_hand = world.books.refund(world.charge, amount=24000)

    reply = world.refund()

    assert codes(reply) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    assert [(r["id"], r["stripe_id"]) for r in request_in(reply)["related"]] == [
        (None, by_hand["id"])
    ]
    assert world.refunded() == 24000


def test_a_dashboard_refund_that_failed_is_no_duplicate(world):
    world.books.fail_later(world.books.refund(world.charge, amount=24000)["id"])

    assert world.refund().status_code == 200


def test_a_dashboard_refund_beyond_the_first_page_still_counts(world):
    world.books.refund(world.charge, amount=24000)
    for _ in range(110):
        world.books.fail_later(world.books.refund(world.charge, amount=1)["id"])

    assert "DUPLICATE_REFUND_WINDOW" in codes(world.refund())


def test_the_gates_own_refund_is_counted_once(world):
    world.refund()

    held = world.held(36000)

    assert len(world.request(held)["related"]) == 1
    assert world.receipts(held)[0]["facts"]["charge.amount_refunded"] == 24000


def test_two_equal_refunds_that_are_both_meant_are_both_paid(world):
    world.refund()
    second = request_in(world.refund())["id"]

    world.approve(second)

    assert world.status(second) == "executed"
    assert world.refunded() == 48000


def test_fifty_retries_make_one_hold_and_one_email(world):
    world.refund()

    retries = [request_in(world.refund(key=f"try-{n}")) for n in range(50)]

    assert len({retry["id"] for retry in retries}) == 1
    assert [retry["joined"] for retry in retries] == [False] + [True] * 49
    assert "joined" in retries[-1]["next_step"]
    assert len(world.mail) == 1
    world.approve(retries[0]["id"])
    assert world.refund(key="try-49").json["object"] == "refund"
    assert world.refunded() == 48000


def test_a_retry_does_not_join_a_hold_that_is_no_duplicate(world):
    original = world.held()

    duplicate = world.held()

    assert duplicate != original
    assert world.held() == duplicate


def test_rejecting_the_duplicate_leaves_the_original_approvable(world):
    original, duplicate = world.held(), world.held()

    world.reject(duplicate)
    world.approve(original)

    assert (world.status(original), world.status(duplicate)) == ("executed", "rejected")
    assert world.refunded() == 30000


def test_what_was_rejected_is_denied_for_a_day(world):
    world.reject(world.held())

    world.clock.advance(DAY - 1)
    assert codes(world.refund(30000))[0] == "ALREADY_REJECTED"
    world.clock.advance(1)
    assert codes(world.refund(30000)) == ["OVER_APPROVAL_THRESHOLD", "REJECTED_BEFORE"]


def test_a_replay_returns_the_same_refund_without_asking_stripe(world):
    first = world.refund(key="k")
    calls = len(world.stripe.calls)
    world.clock.advance(45 * DAY)

    again = world.refund(key="k")

    assert again.json == first.json
    assert again.headers["Idempotent-Replayed"] == "true"
    assert len(world.stripe.calls) == calls


def test_the_same_key_with_another_amount_is_refused(world):
    world.refund(3000, key="k")

    by_form, by_json = world.refund(3001, key="k"), world.submit(amount=3001, key="k")

    assert (by_form.status_code, by_form.json["error"]["type"]) == (400, "idempotency_error")
    assert (by_json.status_code, by_json.json["error"]["type"]) == (409, "idempotency_error")
    assert world.refunded() == 3000


def test_a_held_call_repeated_after_approval_returns_the_refund(world):
    held = request_in(world.refund(30000, key="k"))["id"]
    assert world.refund(30000, key="k").json["error"]["code"] == "approval_required"

    world.approve(held)

    assert world.refund(30000, key="k").json == world.books.all("refund")[0]
    assert len(world.mail) == 1


def test_idempotency_keys_belong_to_one_agent(world):
    elsewhere = world.new_charge()
    world.refund(key="k")

    world.refund(100, key="k", charge=elsewhere, as_agent=world.add_agent("other"))

    assert world.refunded(elsewhere) == 100
