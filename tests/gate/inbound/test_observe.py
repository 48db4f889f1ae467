"""Observe mode: Stripe gets what the agent sent, and the record has what enforce would do."""

import pytest

from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.operate import admin
from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.stripe.api import Fault
from tests.support.actions import by_form
from tests.support.faults import CrashError, intercept, watching
from tests.support.world import OPERATOR, codes


def set_mode(world, mode, agent=AGENT):
    admin.set_agent(world.gate, agent, OPERATOR, policy=None, mode=mode)


@pytest.fixture
def world(world):
    set_mode(world, Mode.OBSERVE)
    return world


def record(world):
    """Oldest first: each request's status, decision and reasons."""
    listed = world.call("GET", "/v1/gate/requests?limit=100").json["data"]
    return [
        " ".join([r["status"], r["decision"], *(reason["code"] for reason in r["reasons"])])
        for r in reversed(listed)
    ]


def refund(world, *arguments, **params):
    world.clock.advance(1)
    return world.refund(*arguments, **params)


def test_a_duplicate_is_paid_and_recorded_as_a_would_be_hold(world):
    replies = [refund(world), refund(world)]
    world.sweep(after=HOUR)

    assert [reply.json for reply in replies] == world.books.all("refund")
    assert record(world) == [
        "executed allow",
        "executed hold DUPLICATE_REFUND_WINDOW CUSTOMER_VELOCITY",
    ]
    assert world.call("GET", "/v1/gate/requests").json["data"][0]["mode"] == "observe"
    assert (world.mail, world.topic.of_type("reviewer.alert")) == ([], [])


def test_the_call_reaches_stripe_as_it_came_under_the_gates_key(world):
    body = f"metadata%5Ba%5D=b+c&charge={world.charge}&amount=100&expand[]=charge"
    headers = {"Stripe-Version": "2020-08-27", "Payonce-Note": "mine", "X-Forwarded-For": "x"}

    reply = world.call("POST", "/v1/refunds", data=body, headers=headers)

    (write,) = world.stripe.writes
    assert (write.params, write.headers["stripe-version"]) == (body, "2020-08-27")
    assert write.headers["authorization"] == "Bearer sk_test_sandbox"
    assert not {"payonce-note", "x-forwarded-for", "idempotency-key"} & write.headers.keys()
    assert reply.json["charge"]["id"] == world.charge


def test_what_enforce_mode_would_refuse_goes_through_and_is_named(world):
    replies = []
    for call in (
        lambda: world.call("POST", "/v1/customers", data={"name": "A Name"}),
        lambda: world.call("GET", "/v1/account"),
        lambda: world.call("GET", "/v1/charges"),
        lambda: world.refund(100, headers={"Stripe-Account": "acct_1"}),
        lambda: world.refund(None, amuont=100),
        lambda: world.refund(70000),
    ):
        world.clock.advance(1)
        replies.append(call())

    assert [reply.status_code for reply in replies] == [200, 200, 200, 200, 400, 400]
    assert replies[4].json["error"]["message"] == "Received unknown parameter: amuont"
    assert record(world)[:4] == [
        "executed deny ACTION_NOT_PERMITTED",
        "executed deny READ_NOT_PERMITTED",
        "executed deny INVALID_REQUEST",
        "failed deny INVALID_REQUEST",
    ]
    assert record(world)[4].startswith("failed deny EXCEEDS_REFUNDABLE")
    assert "A Name" not in world.table_text()


def test_a_repeated_key_is_one_request_and_agents_keys_stay_apart(world):
    other = world.add_agent("other")
    set_mode(world, Mode.OBSERVE, "other")

    first, again = refund(world, 100, key="k"), refund(world, 100, key="k")
    changed, others = refund(world, 101, key="k"), refund(world, 100, key="k", as_agent=other)

    assert (again.json, again.headers["Idempotent-Replayed"]) == (first.json, "true")
    assert changed.json["error"]["type"] == "idempotency_error"
    assert (others.status_code, world.refunded(), record(world)) == (200, 200, ["executed allow"])


def test_a_lost_reply_is_never_sent_again_by_the_gate_nor_counted_twice(world):
    world.stripe.faults.append(Fault.DROP)

    reply = refund(world, 40000)
    world.sweep(after=HOUR, times=7)
    refund(world, 20000)

    assert reply.status_code == 502 and "may still succeed" in reply.json["error"]["message"]
    assert (len(world.stripe.writes), world.mail) == (2, [])
    assert record(world) == [
        "unknown hold OVER_APPROVAL_THRESHOLD",
        "executed hold DUPLICATE_REFUND_WINDOW",
    ]


@pytest.mark.parametrize("fault", [Fault.DROP, Fault.LOSE, Fault.RATE_LIMIT])
def test_the_agents_own_retry_settles_the_record(world, fault):
    world.stripe.faults.append(fault)

    refund(world, key="k")
    refund(world, key="k")
    world.sweep(after=MINUTE)

    put_off = ["failed allow"] * (fault is Fault.RATE_LIMIT)
    assert record(world) == [*put_off, "executed allow"]
    assert (world.refunded(), world.mail) == (24000, [])


def test_a_crash_leaves_nothing_for_the_sweeper_to_send(world):
    crash = intercept(world, "store.commit", matching="executing", after=True)
    with crash, pytest.raises(CrashError):
        refund(world)
    world.sweep(after=MINUTE, times=2)

    assert (record(world), world.stripe.writes) == (["unknown allow"], [])


@pytest.mark.parametrize("broken", ["store.commit", "stripe.send"])
@pytest.mark.parametrize("error", [UnavailableError("It is down."), ZeroDivisionError()])
def test_a_failure_to_evaluate_or_record_does_not_block(world, broken, error):
    def around(name, arguments, call):
        if name == broken:
            raise error
        return call()

    with watching(world, around):
        reply = refund(world)

    assert (reply.status_code, world.refunded()) == (200, 24000)


@pytest.mark.parametrize("agent", [None, AGENT])
def test_a_freeze_blocks(world, agent):
    admin.set_freeze(world.gate, True, OPERATOR, agent)

    for reply in (refund(world), world.submit(), world.call("POST", "/v1/customers")):
        assert reply.status_code == 403 and "AGENT_FROZEN" in codes(reply)
    assert world.stripe.writes == []


def test_the_native_door_is_observed_too(world):
    reply = world.submit(amount=30000)

    assert (reply.status_code, reply.json["decision"], world.refunded()) == (200, "hold", 30000)


def test_what_would_have_been_held_does_not_use_up_the_cap(world):
    for amount in (60000, 60000, 100):
        refund(world, amount, charge=world.new_charge())

    assert record(world)[-1] == "executed allow"


def test_enforcement_starts_with_what_was_observed(world):
    first = refund(world, key="k")
    set_mode(world, Mode.ENFORCE)

    assert refund(world, key="k").json["id"] == first.json["id"]
    assert codes(refund(world)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    assert world.refunded() == 24000


def test_a_key_from_before_the_agent_was_observed_does_not_pay_again(world):
    set_mode(world, Mode.ENFORCE)
    first = refund(world, key="k")
    set_mode(world, Mode.OBSERVE)

    assert (refund(world, key="k").json["id"], world.refunded()) == (first.json["id"], 24000)


def test_a_call_that_could_not_be_judged_does_not_pay_again_once_enforced(world):
    def down():
        raise UnavailableError("Stripe did not answer the gate.")

    world.stripe.faults.append(Fault.DROP)
    with intercept(world, "stripe.send", matching="GET", do=down):
        by_form(world, "credit", key="k")
    set_mode(world, Mode.ENFORCE)

    assert by_form(world, "credit", key="k").status_code == 409
    assert len(world.books.all("customer_balance_transaction")) == 1


def test_a_429_and_then_a_lost_reply_is_unknown_and_reviewers_hear_once_it_matters(world):
    world.stripe.faults.extend([Fault.RATE_LIMIT, Fault.DROP])
    for _ in range(2):
        by_form(world, "credit", key="k")
    set_mode(world, Mode.ENFORCE)

    replies = [by_form(world, "credit", key=key).status_code for key in ("k", "k", "new")]
    world.sweep()

    assert (replies, len(world.books.all("customer_balance_transaction"))) == ([409, 409, 403], 1)
    assert ["while it was observed" in mail.text for mail in world.mail] == [True]


@pytest.mark.parametrize("flaw", ["unreadable", "invalid"])
def test_a_credit_that_could_not_be_judged_is_still_in_the_history(world, flaw):
    answer = world.standin.answer
    world.standin.answer = lambda call: None if call.method == "GET" else answer(call)
    note = {"description": "x" * 1001} if flaw == "invalid" else {}
    assert by_form(world, "credit", **note).status_code == 200
    world.standin.answer = answer
    set_mode(world, Mode.ENFORCE)

    assert codes(by_form(world, "credit")) == ["DUPLICATE_WINDOW"]
    assert codes(world.refund(5000)) == ["DUPLICATE_CUSTOMER_AMOUNT", "CUSTOMER_UNDER_REVIEW"]
    assert len(world.stripe.writes) == 1


def test_one_key_through_both_doors_at_once_pays_once(world):
    with intercept(world, "stripe.send", do=lambda: world.submit(key="one")):
        relayed = world.refund(key="one")

    assert (relayed.status_code, world.refunded()) == (503, 24000)
    assert world.refund(key="one").status_code == 200
    assert world.refunded() == 24000


@pytest.mark.parametrize("by", ["charge", "payment_intent"])
def test_a_refund_that_was_neither_judged_nor_answered_still_stops_its_retry(world, by):
    named = world.charge if by == "charge" else world.books.objects[world.charge][by]
    answer, world.standin.answer = world.standin.answer, lambda call: None
    assert world.refund(**{by: named}).status_code == 502
    world.standin.answer = answer
    set_mode(world, Mode.ENFORCE)
    world.clock.advance(HOUR)

    assert codes(world.refund()) == ["DUPLICATE_REFUND_WINDOW"]
    assert world.stripe.writes == []


def test_a_refund_that_could_not_be_judged_learns_its_customer_from_stripes_reply(world):
    assert world.refund(5000, headers={"Payonce-Note": "x" * 2001}).status_code == 200
    set_mode(world, Mode.ENFORCE)

    assert codes(by_form(world, "credit")) == ["DUPLICATE_CUSTOMER_AMOUNT"]
