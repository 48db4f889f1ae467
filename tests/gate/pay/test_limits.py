"""Windows, caps and the other default rules, at their edges."""

from dataclasses import replace

import pytest

from chalicelib.domain.text import DAY, HOUR
from chalicelib.domain.windows.usage import MAX_OPEN_HOLDS
from chalicelib.gate.core import records
from chalicelib.gate.operate import admin
from chalicelib.sandbox.dev import AGENT
from tests.support.world import OPERATOR, codes, request_in


def spend(world, *amounts):
    for amount in amounts:
        assert world.refund(amount, charge=world.new_charge()).status_code == 200


def test_the_threshold_itself_is_allowed_and_a_cent_more_is_held(world):
    assert codes(world.refund(25001, charge=world.new_charge())) == ["OVER_APPROVAL_THRESHOLD"]
    assert world.refund(25000).status_code == 200


def test_the_window_ends_by_the_clock_with_its_row_still_there(world):
    world.refund()

    world.clock.advance(DAY - 1)
    assert codes(world.submit(dry_run=True)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]
    world.clock.advance(1)
    assert len(world.gate.read(records.customer_ledger(world.customer)).entries) == 1
    assert world.refund(500).status_code == 200
    assert world.refunded() == 24500


def test_the_window_counts_from_execution_not_from_the_request(world):
    held = world.held()
    world.clock.advance(2 * DAY)
    world.approve(held)

    world.clock.advance(DAY - 1)

    assert codes(world.refund(100)) == ["DUPLICATE_REFUND_WINDOW"]


def test_an_open_hold_never_ages_out_of_the_window(world):
    world.held()

    world.clock.advance(2 * DAY)

    assert codes(world.refund(100)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_UNDER_REVIEW"]


def test_the_cap_can_be_reached_but_not_passed(world):
    spend(world, 25000, 25000, 25000, 24999, 1)

    assert codes(world.refund(1)) == ["DAILY_CAP_EXCEEDED"]


def test_the_cap_rolls(world):
    spend(world, 25000)
    world.clock.advance(HOUR)
    spend(world, 25000, 25000, 25000)

    world.clock.advance(23 * HOUR - 1)
    assert codes(world.submit(amount=1, dry_run=True)) == ["DAILY_CAP_EXCEEDED"]
    world.clock.advance(1)
    spend(world, 25000)
    assert codes(world.refund(1)) == ["DAILY_CAP_EXCEEDED"]


def test_requests_racing_for_the_last_of_a_cap(world):
    spend(world, 25000, 25000, 25000)
    charges = [world.new_charge() for _ in range(12)]

    replies = world.at_once([lambda c=c: world.refund(10000, charge=c) for c in charges])

    assert sum(map(world.refunded, charges)) == 20000
    assert [codes(r) for r in replies if r.status_code != 200] == [["DAILY_CAP_EXCEEDED"]] * 10


def test_what_a_person_approved_does_not_count_against_the_cap(world):
    world.approve(world.held(60000))

    spend(world, 25000, 25000, 25000, 25000)


def test_an_agent_has_one_cap_of_its_own_for_all_currencies(world):
    spend(world, 25000, 25000, 25000, 25000)

    assert codes(world.refund(1, charge=world.new_charge(currency="eur"))) == ["DAILY_CAP_EXCEEDED"]
    assert world.refund(as_agent=world.add_agent("other")).status_code == 200


@pytest.mark.parametrize("status", ["needs_response", "under_review", "added_next_year"])
def test_an_open_dispute_denies(world, status):
    world.books.dispute(world.charge, status)

    assert codes(world.refund()) == ["DISPUTE_OPEN"]
    assert world.stripe.writes == []


@pytest.mark.parametrize("status", ["won", "warning_closed"])
def test_a_closed_dispute_does_not(world, status):
    world.books.dispute(world.charge, status)

    assert world.refund().status_code == 200


def test_more_than_is_left_is_denied(world):
    world.books.refund(world.charge, amount=50000)
    world.clock.advance(31 * DAY)

    assert codes(world.refund(10001)) == ["EXCEEDS_REFUNDABLE"]
    assert world.refund(None).json["amount"] == 10000
    assert codes(world.refund(None))[0] == "EXCEEDS_REFUNDABLE"
    assert len(world.stripe.writes) == 1


def test_an_uncaptured_charge_has_nothing_to_refund(world):
    assert codes(world.refund(charge=world.new_charge(captured=False))) == ["EXCEEDS_REFUNDABLE"]


def test_a_currency_without_a_limit_is_held(world):
    reply = world.refund(100, charge=world.new_charge(currency="mxn"))

    assert codes(reply) == ["CURRENCY_WITHOUT_LIMIT"]
    assert world.stripe.writes == []


def test_a_rule_that_cannot_be_evaluated_holds(world):
    per_refund = {">": [{"/": [{"var": "amount"}, {"var": "customer.count_30d"}]}, 1]}
    world.use_policy(rules=[{"code": "AVERAGE", "outcome": "deny", "when": per_refund}])

    assert codes(world.refund()) == ["POLICY_ERROR"]
    assert world.stripe.writes == []


def test_an_agent_whose_policy_was_not_deployed_is_held(world):
    shipped = world.gate.policies
    world.use_policy()
    world.change_gate(policies=shipped)

    assert codes(world.refund()) == ["POLICY_ERROR"]
    assert world.call("GET", "/v1/charges").status_code == 403


def test_an_action_that_the_policy_does_not_permit_is_denied(world):
    world.use_policy(actions=["credit"])

    assert codes(world.refund()) == ["ACTION_NOT_PERMITTED"]


def test_rules_read_metadata_from_the_request_the_charge_and_the_customer(world):
    facts = ["metadata.a", "charge.metadata.b.c", "customer.metadata.d", "customer.metadata.none"]
    joined = {"cat": [{"var": fact} for fact in facts]}
    rule = {"code": "SEEN", "actions": ["refund"], "outcome": "deny"}
    world.use_policy(rules=[rule | {"when": {"==": [joined, "123"]}}])
    world.books.objects[world.charge]["metadata"] = {"b.c": "2", "unread": "private"}
    world.books.objects[world.customer]["metadata"] = {"d": "3"}

    reply = world.submit(metadata={"a": "1"})

    assert codes(reply) == ["SEEN"]
    assert "private" not in str(world.receipts(reply.json["id"]))


def test_too_many_holds_denies_only_new_holds_and_keeps_the_key(world):
    waiting = world.held()
    duplicate = world.held()
    ref = records.usage(AGENT)
    world.gate.transact(lambda tx: tx.put(ref, replace(tx.get(ref), open_holds=MAX_OPEN_HOLDS)))
    elsewhere = world.new_charge()

    assert codes(world.refund(30000, charge=elsewhere, key="k"))[0] == "TOO_MANY_HOLDS"
    assert world.held() == duplicate
    assert world.refund(100, charge=world.new_charge()).status_code == 200
    world.approve(waiting)
    assert request_in(world.refund(30000, charge=elsewhere, key="k"))["status"] == "held"


@pytest.mark.parametrize("scope", [None, AGENT])
def test_a_freeze_stops_requests_and_approvals_and_keeps_holds_and_keys(world, scope):
    held, elsewhere = world.held(), world.new_charge()
    page = world.page(held)
    admin.set_freeze(world.gate, True, OPERATOR, scope)

    assert codes(world.refund(charge=elsewhere, key="k")) == ["AGENT_FROZEN"]
    assert world.click(page, "approve").status_code == 409
    assert (world.status(held), world.stripe.writes) == ("held", [])

    admin.set_freeze(world.gate, False, OPERATOR, scope)
    world.click(page, "approve")
    world.refund(charge=elsewhere, key="k")
    assert (world.refunded(), world.refunded(elsewhere)) == (30000, 24000)
