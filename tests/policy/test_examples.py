import pytest

from chalicelib.policy.examples import try_example
from chalicelib.policy.library import Loader
from tests.support.policies import SHIPPED, example, load, problems, rule, var, verdict


@pytest.mark.parametrize("name", ["default", "billing", "approve-everything"])
def test_every_rule_of_a_shipped_policy_has_an_example_and_all_pass(name):
    loaded = Loader(SHIPPED).load(name)

    trials = [try_example(loaded.policy, one) for one in loaded.own.examples]

    assert [trial.example.name for trial in trials if not trial.passed] == []
    named = {code for one in loaded.own.examples for code in one.codes or []}
    by_default = {
        rule.reason.code for rule in Loader(SHIPPED).load("default").policy.rules if rule.actions
    }
    applying = {rule.reason.code for rule in loaded.policy.rules if rule.actions}
    assert named >= applying - (by_default if loaded.own.extends else set()) - {
        *loaded.policy.file.budgets
    }


@pytest.mark.parametrize(
    ("expect", "codes", "passed"),
    [
        ("hold", None, True),
        ("hold", ["TWO", "ONE"], True),
        ("hold", ["ONE"], False),
        ("hold", ["ONE", "TWO", "THREE"], False),
        ("hold", [], False),
        ("deny", ["ONE", "TWO"], False),
        ("allow", None, False),
    ],
)
def test_an_example_needs_its_decision_and_exactly_its_codes(expect, codes, passed):
    rules = [rule(code="ONE"), rule(code="TWO")]
    loaded = load(rules=rules, examples=[example(expect=expect, codes=codes)])

    assert try_example(loaded.policy, loaded.own.examples[0]).passed is passed


@pytest.mark.parametrize(
    ("facts", "charged", "left"),
    [
        ({}, 1000, 1000),
        ({"charge.amount": 5000}, 5000, 5000),
        ({"charge.amount_refunded": 300}, 1300, 1000),
        ({"charge.amount": 5000, "charge.amount_refunded": 4500}, 5000, 500),
        ({"charge.refundable": 10, "charge.amount_refunded": 5}, 15, 10),
    ],
)
def test_the_charge_in_an_example_adds_up(facts, charged, left):
    seen = verdict(load().policy, facts=facts).facts

    assert (seen["charge.amount"], seen["charge.refundable"]) == (charged, left)


def test_what_an_example_leaves_out_is_unremarkable():
    seen = verdict(load(rules=[rule({"!!": var("metadata.ticket")})]).policy, "payout").facts

    assert (seen["now.weekday"], seen["now.hour"], seen["metadata.ticket"]) == ("wed", 12, "")
    assert (seen["payee.new"], seen["agent.spent_24h"]) == (False, 0)
    assert "charge.amount" not in seen


@pytest.mark.parametrize(
    ("action", "facts", "advice"),
    [
        ("refund", {"charge.age_dys": 61}, "Did you mean `charge.age_days`?"),
        ("refund", {"charge": {"age_days": 61}}, "`charge` is not a fact"),
        ("refund", {"charge.age_days": "61"}, "takes a whole number"),
        ("refund", {"charge.age_days": True}, "takes a whole number"),
        ("refund", {"payee.new": None}, "takes true or false"),
        ("refund", {"metadata.ticket": 4821}, "takes text"),
        ("refund", {"now.weekday": "saturday"}, "Use: mon, tue"),
        ("refund", {"amount": 1}, "beside `facts`"),
        ("refund", {"limits.daily_cap": 1}, "limits come from the policy"),
        ("payout", {"charge.age_days": 61}, "`payout` has no `charge.age_days`"),
    ],
)
def test_a_fact_that_would_be_ignored_is_refused(action, facts, advice):
    (found,) = problems(examples=[example(action, facts=facts)])

    assert found.startswith("example `one`, facts: ")
    assert advice in found
