"""`execute: false`: the gate answers, and the agent acts and reports."""

import pytest

from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.operate import admin
from chalicelib.gate.pay.resolve import resolve
from tests.support.world import OPERATOR, codes


def ask(world, **body):
    return world.submit(execute=False, **body)


def tell(world, request_id, status, as_agent=None, **body):
    path = f"/v1/gate/requests/{request_id}/outcome"
    return world.call("POST", path, json={"status": status, **body}, as_agent=as_agent)


def fact(world, name):
    probe = ask(world, amount=1)
    return world.receipts(probe.json["id"])[0]["facts"][name]


def test_the_gate_allows_it_and_never_sends_it(world):
    reply = ask(world)
    world.sweep(after=HOUR, times=30)

    assert (reply.status_code, reply.json["status"]) == (200, "allowed")
    assert f"{reply.json['id']}/outcome" in reply.json["next_step"]
    assert world.stripe.writes == []


def test_it_is_in_flight_for_a_lease_and_a_duplicate_until_a_day_after_its_report(world):
    request_id = ask(world).json["id"]

    assert codes(world.submit(dry_run=True))[0] == "PRIOR_ATTEMPT_IN_FLIGHT"
    world.clock.advance(MINUTE)
    assert codes(world.submit(dry_run=True)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    world.clock.advance(DAY)
    assert codes(world.submit(dry_run=True)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    tell(world, request_id, "executed")
    world.clock.advance(DAY)
    assert codes(world.submit(amount=500, dry_run=True)) == []


def test_it_counts_as_spent_until_it_is_reported_failed(world):
    ids = [ask(world, charge=world.new_charge()).json["id"] for _ in range(4)]

    assert codes(ask(world, dry_run=True)) == ["DAILY_CAP_EXCEEDED"]
    assert tell(world, ids[0], "failed").json["status"] == "failed"
    assert ask(world).json["status"] == "allowed"


def test_of_many_at_once_one_is_allowed(world):
    replies = world.at_once([lambda: ask(world)] * 8)

    assert sorted(reply.json["status"] for reply in replies) == ["allowed"] + ["denied"] * 7


@pytest.mark.parametrize("reported", [None, "id", "payment_intent", "reason"])
def test_the_agents_own_refund_is_counted_once(world, reported):
    request_id = ask(world).json["id"]
    made = world.books.refund(world.charge, amount=24000)
    if reported:
        tell(world, request_id, "executed", reference=made[reported])

    assert fact(world, "charge.amount_refunded") == 24000
    assert fact(world, "customer.count_30d") == 1


def test_an_outcome_has_a_receipt_and_may_be_repeated(world):
    request_id = ask(world).json["id"]

    replies = [tell(world, request_id, "executed", reference="re_1") for _ in range(2)]

    assert [(r.status_code, r.json["reference"]) for r in replies] == [(200, "re_1")] * 2
    assert [(r["status"], r["reference"]) for r in world.receipts(request_id)] == [
        ("allowed", None),
        ("executed", "re_1"),
    ]


def test_executed_cannot_be_taken_back_and_failed_can(world):
    request_id = ask(world).json["id"]

    statuses = [tell(world, request_id, s).status_code for s in ("failed", "executed", "failed")]
    world.sweep()

    assert (statuses, fact(world, "agent.spent_24h")) == ([200, 200, 409], 24000)
    assert "Paid after all" in world.mail[0].subject


def test_a_reference_cannot_erase_another_request_from_history(world):
    first = world.submit(amount=100).json["id"]
    second = ask(world, charge=world.new_charge(customer=world.customer)).json["id"]

    tell(world, second, "executed", reference=first)

    again = world.submit(amount=100, charge=world.new_charge(customer=world.customer))
    assert codes(again) == ["DUPLICATE_CUSTOMER_AMOUNT"]


def test_only_its_agent_may_report_and_only_on_what_was_allowed(world):
    paid = world.submit(charge=world.new_charge()).json["id"]
    held, allowed = world.held(execute=False, charge=world.new_charge()), ask(world).json["id"]

    assert [tell(world, name, "executed").status_code for name in (paid, held)] == [409, 409]
    assert tell(world, paid, "failed").status_code == 409
    assert tell(world, allowed, "failed", as_agent=world.add_agent("other")).status_code == 404
    assert tell(world, allowed, "done").status_code == 400
    assert [world.status(name) for name in (paid, held, allowed)] == ["executed", "held", "allowed"]


def test_approval_allows_it_and_sends_nothing(world):
    held = world.held(execute=False, key="k")

    world.approve(held)

    assert ask(world, amount=30000, key="k").json["status"] == "allowed"
    assert world.call("GET", f"/v1/gate/requests/{held}?wait=20").json["status"] == "allowed"
    assert world.stripe.writes == []


def test_a_decision_and_a_payment_share_neither_a_key_nor_a_hold(world):
    world.submit(amount=100)
    decision = ask(world, key="k").json

    assert world.submit(key="k").status_code == 409
    assert world.refund(key="k").json["error"]["type"] == "idempotency_error"
    assert world.submit().json["id"] != decision["id"]


def test_reviewers_are_asked_after_an_hour_and_a_person_can_settle_it(world):
    request_id = ask(world).json["id"]

    world.sweep(after=HOUR - 1)
    assert world.mail == []
    world.sweep(after=1, times=3)

    (mail,) = world.mail
    assert request_id in mail.subject and "has not said how it ended" in mail.text
    assert resolve(world.gate.within(), request_id, Status.FAILED, OPERATOR).status == "failed"
    assert codes(ask(world)) == []


def test_reporting_failed_cannot_hide_a_refund_that_stripe_has(world):
    request_id = ask(world).json["id"]
    made = world.books.refund(world.charge, amount=24000, status="pending")

    tell(world, request_id, "failed", reference=made["id"])

    assert codes(world.submit()) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]


def test_a_second_reference_is_refused_and_reviewers_are_told(world):
    request_id = ask(world).json["id"]

    replies = [tell(world, request_id, "executed", reference=f"re_{n}") for n in (1, 2, 2)]
    world.sweep()

    assert [reply.status_code for reply in replies] == [200, 409, 409]
    assert ["re_2" in mail.text for mail in world.mail] == [True]


def test_a_repeat_is_no_leave_to_pay_during_a_freeze_or_after_the_hour(world):
    request_id = ask(world, key="k").json["id"]

    admin.set_freeze(world.gate, True, OPERATOR)
    assert ask(world, key="k").status_code == 403
    assert "Do not make it now" in world.request(request_id)["next_step"]
    admin.set_freeze(world.gate, False, OPERATOR)
    assert ask(world, key="k").status_code == 200
    world.clock.advance(HOUR)
    assert ask(world, key="k").json["error"]["code"] == "allowance_expired"
    assert "do not make the payment" in world.request(request_id)["next_step"]


def test_neither_a_list_nor_a_refused_cancel_says_to_pay_during_a_freeze(world):
    request_id = ask(world).json["id"]
    admin.set_freeze(world.gate, True, OPERATOR)

    for method, path in (("GET", ""), ("POST", f"/{request_id}/cancel")):
        said = world.call(method, f"/v1/gate/requests{path}").text
        assert "Do not make it now" in said and "make this payment" not in said


def test_of_the_keys_that_joined_one_hold_only_one_is_told_to_pay(world):
    world.submit(amount=100)
    (held,) = {ask(world, key=key).json["id"] for key in "abc"}
    world.approve(held)

    assert [ask(world, key=key).status_code for key in "babc"] == [200, 409, 200, 409]


@pytest.mark.parametrize(
    "lapse",
    [lambda world: world.clock.advance(HOUR), lambda world: world.use_policy(actions=["credit"])],
    ids=["the hour ends", "the policy drops it"],
)
def test_only_the_key_that_was_told_to_pay_is_told_to_report(world, lapse):
    world.submit(amount=100)
    (held,) = {ask(world, key=key).json["id"] for key in "ab"}
    world.approve(held)
    assert "only after a 200 that says `allowed`" in ask(world, key="a").json["next_step"]

    lapse(world)

    assert "Report its outcome" in ask(world, key="a").json["error"]["message"]
    assert ask(world, key="b").json["error"]["code"] == "allowance_taken"
    assert "another was told to pay, stop" in world.request(held)["next_step"]


@pytest.mark.parametrize("tagged", [True, False])
def test_a_later_dashboard_refund_is_not_taken_for_one_reported_without_its_id(world, tagged):
    request_id = ask(world).json["id"]
    tag = {"payonce_request": request_id} if tagged else {}
    world.books.refund(world.charge, amount=24000, metadata=tag)
    tell(world, request_id, "executed")
    world.clock.advance(DAY - HOUR)
    world.books.refund(world.charge, amount=24000)
    world.clock.advance(2 * HOUR)

    assert codes(world.submit(amount=100)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]


def test_leave_to_pay_ends_when_the_policy_drops_the_action(world):
    assert world.submit(key="a", execute=False).status_code == 200
    world.use_policy(actions=["credit"])

    replay = world.submit(key="a", execute=False)

    assert replay.status_code == 403 and "Do not make it now" in replay.json["next_step"]
