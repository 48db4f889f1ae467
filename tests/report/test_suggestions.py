"""Suggestions rest on what reviewers decided, and their lines do what they say."""

import json

import pytest

from chalicelib.domain.identity.reviewers import Method
from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.text import DAY, HOUR
from chalicelib.gate.core import records
from chalicelib.gate.query.overview import all_reviewers
from chalicelib.gate.query.reports import exact_report
from chalicelib.gate.review.decide import DecisionForm, review
from chalicelib.report.proposals import Kind, Proposal, amended, proposals
from tests.support.crowd import refund_many
from tests.support.policies import load, rule, var
from tests.support.reports import WINTER, reported

ROOMY = {"daily_cap": {"usd": "100000.00"}}


def decided(world, count, amount, choice=Choice.APPROVE, every=1):
    reviewer = all_reviewers(world.gate)[0]
    for _ in range(count):
        (held,) = refund_many(world, 1, amount, every=every)
        seen = world.gate.read(records.request(held)).snapshot.summary
        form = DecisionForm(reviewer=reviewer, method=Method.EMAIL, choice=choice, seen=seen)
        review(world.gate.within(), held, form)


def suggested(world):
    return {each["title"]: each["evidence"] for each in reported(world.gate)["suggestions"]}


def pasted(world):
    (suggestion,) = exact_report(world.gate, WINTER).suggestions
    return json.loads(f"{{{suggestion.lines}}}")


def status_of(world, amount):
    return world.submit(amount=amount, dry_run=True).json["decision"]


def test_a_limit_is_raised_only_as_far_as_the_evidence_goes(world):
    world.use_policy(limits=ROOMY)
    decided(world, 19, 29000)
    assert suggested(world) == {}

    decided(world, 30, 39000)
    decided(world, 1, 27000, Choice.REJECT)
    decided(world, 2, 45000, Choice.REJECT)
    assert suggested(world) == {
        "Raise approval_threshold from $250.00 to $400.00": "49 of 50 holds within $400.00, for "
        "this limit alone, were approved. The other 1 ($270.00) would no longer be held for it "
        "either."
    }
    assert status_of(world, 40000) == "hold"

    world.use_policy(limits=ROOMY | pasted(world)["limits"])
    assert [status_of(world, amount) for amount in (40000, 40001)] == ["allow", "hold"]
    world.submit(amount=1)
    assert suggested(world) == {}


def test_holds_that_another_rule_would_keep_or_that_nobody_decided_are_no_evidence(world):
    odd = rule({"==": [var("amount"), 26001]})
    world.use_policy(limits=ROOMY, rules=[odd])
    decided(world, 3, 26001)
    decided(world, 20, 26000)
    assert "20 of 20 holds" in str(suggested(world))

    refund_many(world, 1, 26000)
    world.sweep(after=4 * DAY)
    assert suggested(world) == {}


def test_it_says_how_many_the_daily_cap_would_have_held_instead(world):
    decided(world, 20, 30000, every=HOUR)

    ((_, evidence),) = suggested(world).items()

    assert "20 of 20 holds" in evidence and "Only 3 would have gone ahead" in evidence
    world.use_policy(**pasted(world))
    world.clock.advance(2 * DAY)
    again = [world.status(each) for each in refund_many(world, 20, 30000, every=HOUR)]
    assert again.count("executed") == 3


@pytest.mark.parametrize(
    ("choice", "count", "title", "then"),
    [
        (Choice.REJECT, 20, "Have MINE deny instead of hold", "deny"),
        (Choice.APPROVE, 50, "Do without MINE", "allow"),
    ],
)
def test_a_rule_whose_holds_all_end_alike_need_not_ask(world, choice, count, title, then):
    mine = rule({"==": [var("amount"), 100]}, reviewers=[all_reviewers(world.gate)[0].email])
    world.use_policy(rules=[mine])
    decided(world, count, 100, choice)

    assert list(suggested(world)) == [title]
    assert status_of(world, 100) == "hold"
    world.use_policy(**{"rules": [mine]} | pasted(world))
    assert [status_of(world, amount) for amount in (100, 101)] == [then, "allow"]


def test_every_proposal_loads_and_none_weakens_a_denial_or_a_rule_against_duplicates():
    ceiling = rule({">": [var("amount"), var("limits.daily_cap")]}, outcome="deny")
    limits = {"approval_threshold": {"usd": "0.10", "isk": "3", "jpy": "0"}}
    policy = load(rules=[ceiling], limits=limits).policy

    weakened = {each.subject for each in proposals(policy) if each.kind is not Kind.DENY}

    assert weakened == {
        *("approval_threshold", "CUSTOMER_UNDER_REVIEW", "NEW_PAYEE"),
        *("CUSTOMER_DISPUTE_OPEN", "INQUIRY_OPEN", "MORE_THAN_PAID", "PAYEE_UNDER_REVIEW"),
        *("REJECTED_BEFORE", "WRONG_CURRENCY", "SHARE_ALREADY_RETURNED"),
        *("LASTING_DISCOUNT", "REMOVES_DISCOUNT"),
    }
    few = (each for each in proposals(policy) if each.currency in ("", "usd", "isk", "jpy"))
    assert all(amended(policy, each) for each in few)


def test_one_figure_is_raised_for_every_currency_that_is_converted_from_it(world):
    large = rule({">": [var("amount"), var("limits.small")]})
    rates, small = {"usd": "1", "eur": "2"}, {"small": {"eur": "10"}}
    world.use_policy(rules=[large], limits=small, rates=rates)
    decided(world, 20, 2900)

    assert list(suggested(world)) == ["Raise small from €10.00 to €15.00"]
    world.use_policy(rules=[large], rates=rates, **pasted(world))
    assert [status_of(world, amount) for amount in (3000, 3001)] == ["allow", "hold"]


def test_with_rates_raising_a_limit_keeps_its_inherited_figures_in_other_currencies():
    policy = load(rates={"usd": "1", "eur": "2"}).policy
    raised = amended(policy, Proposal(Kind.RAISE, "approval_threshold", "usd", "400.00"))

    assert raised.limits == policy.limits | {("limits.approval_threshold", "usd"): 40000}
