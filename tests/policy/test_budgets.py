"""Budgets and rates as a policy states them, with no gate."""

import pytest

from chalicelib.domain.budgets.buckets import Bucket
from chalicelib.domain.budgets.counts import Share
from chalicelib.domain.requests.verdict import Quorum
from chalicelib.policy.advice import warnings_about
from chalicelib.policy.explain import Result, explain, explain_draft
from chalicelib.policy.library import Library, restore
from tests.support.policies import SHIPPED, example, fired, load, problems, rule, var, verdict

MONTH = {"per": "gate", "over": "month", "max": {"usd": "100.00"}}
RATES = {"usd": "1", "eur": "1.08", "jpy": "0.0065"}


def budget(**settings):
    return {"budgets": {"B": MONTH | settings}}


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (budget(per="custmer"), "budgets.B.per: A budget is per gate, agent, customer, payee"),
        (budget(per="ticket"), 'For a ticket, write "metadata.ticket"'),
        (budget(over="monthly"), "Did you mean `month`?"),
        (budget(over="1m"), 'For a month, write "month" or "30d"'),
        (budget(over="367d"), "budgets.B.over: It must be between 1h and 366d"),
        (budget(max=100), "budgets.B.max: Write amounts by currency, in quotes"),
        (budget(max={}), "budgets.B.max: Write amounts by currency"),
        (budget(max={"jpy": "1.5"}), "JPY takes 0 decimals"),
        (budget(maximum=1), "budgets.B.maximum: There is no such setting."),
        (budget(outcome="deny", reviewers=["@finance"]), "Only a hold takes `reviewers`"),
        (budget(actions=["call"]), "A call has no amount"),
        (budget(reviewers=["finance"]), 'For a group, write "@finance"'),
        (budget(escalate={"after": "4h", "too": ["@cfo"]}), "Did you mean `to`?"),
        ({"budgets": {"goodwill": MONTH}}, 'budgets.goodwill: `goodwill` should look like "'),
        ({"budgets": {"POLICY_ERROR": MONTH}}, "POLICY_ERROR is built in"),
        ({"budgets": {"NEW_PAYEE": MONTH}}, "budgets.NEW_PAYEE: A rule has this code too"),
        ({"budgets": {f"B{n}": MONTH for n in range(25)}}, "at most 25"),
        (budget() | {"rules": [rule(var("budgets.B.spnt"))]}, "Did you mean `budgets.B.spent`?"),
        ({"rules": [rule({">": [var("budgets.B.spent"), 1]})]}, "Define it under `budgets`"),
        (budget() | {"examples": [example(facts={"budgets.C.spent": 1})]}, "is not a fact"),
        (budget() | {"examples": [example(facts={"budgets.B.max": 1})]}, "cannot set"),
        ({"rates": {"eur": 1.08}}, "rates.eur: Write rates by currency, in quotes"),
        ({"rates": {"eur": "0"}}, "rates.eur: `0` is not a rate"),
        ({"rates": {"eur": "1,08"}}, 'like "1.08"'),
    ],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(settings, problem):
    assert problem in " ".join(problems(**settings))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (budget(actions=["discount"]), "permits none of its actions"),
        (budget(per="payee", actions=["refund"]), "none of its actions has a payee"),
        (budget(per="account"), "lists no `accounts`"),
        (budget(max=None), "no rule reads it"),
        (
            budget(outcome="deny") | {"limits": {"link_limit": {"aud": "1"}}},
            "aud. Requests in them that need it are denied",
        ),
        (budget(max={"usd": "1", "eur": "1"}) | {"rates": RATES}, "jpy"),
    ],
)
def test_a_budget_that_cannot_do_its_job_gets_a_warning(settings, advice):
    assert advice in " ".join(map(str, warnings_about(load(**settings))))


def test_a_limit_is_converted_against_the_agent_and_replaces_what_it_inherits():
    policy = load(rates=RATES, limits={"approval_threshold": {"usd": "100.00"}}).policy

    assert fired(policy, amount=9259, currency="eur") == []
    assert fired(policy, amount=9260, currency="eur") == ["OVER_APPROVAL_THRESHOLD"]
    assert fired(policy, amount=15385, currency="jpy") == ["OVER_APPROVAL_THRESHOLD"]
    assert fired(policy, amount=1, currency="gbp") == ["CURRENCY_WITHOUT_LIMIT"]


def test_of_several_figures_a_limit_takes_the_least_and_a_budget_none():
    both = {"usd": "100.00", "eur": "50.00"}
    policy = load(rates=RATES, limits={"daily_cap": both}, **budget(max=both)).policy

    assert policy.limits["limits.daily_cap", "jpy"] == 8307
    assert fired(policy, amount=1, currency="jpy") == ["CURRENCY_WITHOUT_LIMIT"]
    share = Share(amounts=(Bucket("eur", 1, 1, 9), Bucket("usd", 1, 1, 7)))
    assert policy.budgets[0].facts(share, "eur", now=1)["budgets.B.spent"] == 9


def test_missing_limits_give_one_reason_that_needs_every_rules_approvers():
    over = {">": [var("amount"), var("limits.daily_cap")]}
    rules = [rule(over, "CFO", reviewers=["cfo@example.com"]), rule(over, "TWO", approvals=2)]

    found = verdict(load(rules=rules).policy, currency="brl")

    assert [reason.code for reason in found.reasons] == ["CURRENCY_WITHOUT_LIMIT"]
    assert set(found.quorums) == {Quorum(), Quorum(("cfo@example.com",)), Quorum(approvals=2)}


def test_a_budget_that_is_past_its_maximum_does_not_stop_what_costs_nothing():
    policy, past = load(**budget()).policy, {"budgets.B.spent": 20000}

    assert [fired(policy, "credit", amount=n, facts=past) for n in (0, 1)] == [[], ["B"]]


def test_a_budget_is_inherited_replaced_and_disabled_by_its_code():
    def policy(text):
        sources = {"base": b'{"version": 1, "budgets": {"B": {"per": "gate", "over": "1d"}}}'}
        sources["team"] = b'{"version": 1, "extends": "base"%s}' % text
        return Library(sources, SHIPPED)

    same_period = policy(b', "budgets": {"B": {"per": "gate", "over": "24h", "max_count": 1}}')

    own = [window for window in same_period.windows if window.code == "B"]
    assert [same_period.with_budget(window) for window in own] == [{"base", "team"}]
    assert [each.code for each in policy(b"")["team"].budgets] == ["B"]
    assert policy(b', "disable": ["B"]')["team"].budgets == []


def test_a_draft_can_change_a_maximum_but_not_what_was_counted():
    then = restore(load(**budget()).policy.text)
    facts = verdict(then, facts={"budgets.B.spent": 9500}).facts
    uncounted = {name: value for name, value in facts.items() if name != "budgets.B.spent"}

    def result(explanation):
        return next(step.result for step in explanation.steps if step.code == "B")

    def under(**changes):
        draft = load(**budget(**changes)).policy
        return result(explain_draft(draft, then, facts, at=0, metadata={}))

    assert result(explain(then, facts)) is Result.HOLD
    assert result(explain(then, uncounted)) is Result.NOT_COUNTED
    assert under(max={"usd": "200.00"}) is Result.PASS
    assert under(over="year") is Result.NOT_EVALUATED
