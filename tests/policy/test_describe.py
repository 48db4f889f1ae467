"""A policy in words: true to its logic, whatever its messages say."""

import pytest
from hypothesis import given, settings

from chalicelib.policy.describe.description import describe
from chalicelib.policy.describe.logic import Reader
from chalicelib.policy.describe.vocabulary import Vocabulary
from chalicelib.policy.facts import BUDGET_FACTS, FACTS, METADATA, type_of
from chalicelib.policy.typecheck import OPERATORS, Type
from tests.support.command import payonce
from tests.support.conditions import expressions
from tests.support.policies import load, rule, team_file, var

AMOUNT, CHARGE, NEW, FROZEN = map(var, ("amount", "charge.amount", "payee.new", "agent.frozen"))
AGE, NAME, HOUR, CURRENCY = map(var, ("charge.age_days", "agent.name", "now.hour", "currency"))
IN_EUROS = {"==": [CURRENCY, "eur"]}
READER = Reader(
    Vocabulary(load(budgets={"B": {"per": "gate", "over": "day", "max": {"usd": "5"}}}).policy)
)

# fmt: off
WORDS = [
    ({">": [AMOUNT, var("limits.daily_cap")]},
     "the amount is more than the limit “daily cap” ($1,000.00 for USD)"),
    ({"<=": [250.00, AMOUNT]},
     "the amount is at least $2.50 (in another currency, 250 of its smallest unit)"),
    ({"and": [IN_EUROS, {">=": [AMOUNT, 25000]}]},
     "(the currency is EUR) and (the amount is at least €250.00)"),
    ({"or": [IN_EUROS, {"===": [AMOUNT, 100]}]},
     "(the currency is EUR) or "
     "(the amount is $1.00 (in another currency, 100 of its smallest unit))"),
    ({"!": {"and": [NEW, {"or": [FROZEN, {"<": [1, AGE, 9]}]}]}},
     "(it has no payee that is new to this agent) or ((the agent is not frozen) and "
     "((the charge's age in whole days is at most 1) or "
     "(the charge's age in whole days is at least 9)))"),
    ({">": [AMOUNT, {"*": [0.2, CHARGE]}]}, "the amount is more than 20% of the charge's amount"),
    ({">": [AMOUNT, {"/": [CHARGE, 5]}]}, "the amount is more than 20% of the charge's amount"),
    ({">": [{"*": [AMOUNT, 100]}, {"*": [CHARGE, 20]}]},
     "the amount is more than 20% of the charge's amount"),
    ({"and": [IN_EUROS, {">": [{"/": [AMOUNT, 100]}, 250]}]},
     "(the currency is EUR) and (the amount is more than €250.00)"),
    ({">": [{"*": [AMOUNT, 3]}, CHARGE]}, "3 times the amount is more than the charge's amount"),
    ({">": [{"/": [AMOUNT, CHARGE]}, 0.125]},
     "the amount as a share of the charge's amount is more than 12.5%"),
    ({">": [AMOUNT, {"/": [{"+": [CHARGE, AMOUNT]}, 3]}]},
     "the amount is more than (the sum of the charge's amount and the amount) divided by 3"),
    ({">": [AMOUNT, {"*": [AGE, 100]}]},
     "the amount is more than (100 times the charge's age in whole days, in the currency's "
     "smallest unit)"),
    ({"!=": [{"-": [CHARGE, {"min": [AMOUNT, {"max": [CHARGE, {"-": AMOUNT}]}]}]}, 0]},
     "the charge's amount minus (the least of the amount and (the greatest of the charge's amount "
     "and (minus the amount))) is not zero"),
    ({"!!": {"%": [AGE, 7]}},
     "the remainder of the charge's age in whole days divided by 7 is not 0"),
    ({">": [{"if": [IN_EUROS, 100, 0]}, AMOUNT]},
     "(€1.00 if the currency is EUR; else zero) is more than the amount"),
    ({">": [AMOUNT, {"if": [{"and": [FROZEN, IN_EUROS]}, 100, 0]}]},
     "the first of these cases that fits says so: (when (the agent is frozen) and (the currency is "
     "EUR): only if the amount is more than €1.00); (otherwise: only if the amount is more than "
     "zero)"),
    ({"!": {"?:": [NEW, FROZEN, True]}},
     "the first of these cases that fits says so: (when its payee is new to this agent: only if "
     "the agent is not frozen); (otherwise: never)"),
    ({"!==": [NEW, FROZEN]},
     "exactly one of these is true: (its payee is new to this agent); (the agent is frozen)"),
    ({"==": [False, FROZEN]}, "the agent is not frozen"),
    ({"in": [FROZEN, [True, NEW]]},
     "the answer to whether (the agent is frozen) is yes or the answer to whether (its payee is "
     "new to this agent)"),
    ({"!": var("metadata.ticket")}, "the “ticket” in the agent's metadata is empty"),
    ({"!": {"in": [var("now.weekday"), ["sat", "sun"]]}},
     "the day in UTC is neither Saturday nor Sunday"),
    ({"in": ["\nbot", {"cat": [NAME, "!"]}]},
     "(the agent's name followed by “!”) contains “\\nbot”"),
    ({"==": [{"substr": [NAME, -4, 2]}, "ab"]},
     "the first 2 characters of (the last 4 characters of the agent's name) is “ab”"),
    ({"==": [{"substr": [NAME, 1, -1]}, "ab"]},
     "(the agent's name without its first 1 character) without its last 1 character is “ab”"),
    ({">": [HOUR, 17]}, "the time in UTC is 18:00 or later"),
    ({">=": [8, HOUR]}, "the time in UTC is before 09:00"),
    ({"or": [False, {"in": [NAME, []]}]}, "never"),
]
# fmt: on


@pytest.mark.parametrize(("when", "words"), WORDS)
def test_a_condition_is_said_as_its_logic_has_it(when, words):
    assert str(READER.clause(when)) == words


def test_those_cases_use_every_operator():
    assert [name for name in OPERATORS if f"{{'{name}':" not in str(WORDS)] == []


def test_every_fact_has_words_of_its_own():
    facts = [*FACTS, *(f"{p}key" for p in METADATA), *(f"budgets.B.{n}" for n in BUDGET_FACTS)]
    tests = [var(f) if type_of(f) is bool else {"!!": var(f)} for f in facts]

    said = [str(READER.clause(test, true)) for test in tests for true in (True, False)]

    assert len(set(said)) == len(said)
    assert [words for words in said if "_" in words or "{" in words] == []


@settings(max_examples=60, deadline=None, derandomize=True)
@given(expressions(Type.BOOLEAN))
def test_any_condition_has_balanced_words_that_differ_from_its_negations(when):
    words, negated = (str(READER.clause(when, true)) for true in (True, False))

    assert words != negated and words.count("(") == words.count(")")


def test_a_rule_is_not_taken_at_its_messages_word():
    quorum = {"reviewers": ["@leads", "cfo@example.com"], "approvals": 2, "require": "passkey"}
    quorum["escalate"] = {"after": "90m", "to": ["@finance"]}
    mine = rule({">": [AGE, 60]}, actions=["refund"], message="Older than a year.", **quorum)
    unused = rule(code="UNUSED", actions=["discount"])

    rules = {each.code: each for each in describe(load(rules=[unused, mine]).policy).rules}
    said, idle = rules["MINE"], rules["UNUSED"]

    assert said.sentence == "Hold a refund if the charge's age in whole days is more than 60."
    assert said.approvers == (
        "2 different reviewers must approve with a passkey: anyone in @leads or cfo@example.com. "
        "After 90 minutes it also goes to @finance, who may then approve too."
    )
    assert said.groups == ("@leads", "@finance")
    assert (idle.outcome, idle.approvers) == (None, "") and "never applies" in idle.sentence


def test_budgets_limits_and_rates_have_their_money_formatted():
    goodwill = {"per": "gate", "over": "month", "actions": ["credit"], "max": {"usd": "20000"}}
    ticket = {"per": "metadata.ticket", "over": "90d", "max_count": 1, "outcome": "deny"}
    policy = load(
        rates={"usd": "1", "eur": "1.25"},
        limits={"daily_cap": {"usd": "500"}},
        budgets={"GOODWILL": goodwill, "TICKET": ticket, "TALLY": {"per": "agent", "over": "1d"}},
    ).policy

    described = describe(policy)

    assert [budget.sentence.partition(". ")[0] for budget in described.budgets] == [
        "Hold a credit that would take the total for all agents together past $20,000.00 "
        "(with other currencies at their rates) in a calendar month (UTC)",
        "Deny any request that would take the number of payments for one “ticket” in the agent's "
        "metadata past 1 within any 90 days",
        "It keeps a count for one agent within any 24 hours, and stops nothing by itself",
    ]
    assert "TICKET" not in [control.code for control in described.rules]
    assert "“daily cap”: $500.00. By the rates: €400.00." in described.limits
    assert described.rates == ["1 EUR counts as 1.25 USD."]


def test_the_command_describes_each_policy_and_reports_a_broken_one(tmp_path):
    nested = {"and": [NEW, {"or": [FROZEN, IN_EUROS]}]}
    (tmp_path / "team.json").write_bytes(team_file(extends="billing", rules=[rule(nested)]))
    (tmp_path / "typo.json").write_bytes(team_file(rules=[rule(var("amuont"))]))

    ran, as_json = (payonce("policy", "describe", tmp_path, *flag) for flag in ([], ["--json"]))

    assert ran.code == 1 and "Did you mean `amount`?" in ran.out
    assert "POST /v1/customers/*, with email, name, phone or address" in ran.out
    assert (
        "    Hold any request if all of these are true:\n"
        "      - its payee is new to this agent\n"
        "      - any of these is true:\n"
        "        - the agent is frozen\n"
        "        - the currency is EUR\n"
        "    One reviewer must approve.\n"
    ) in ran.out
    (mine,) = (r for r in as_json.json["policies"][0]["rules"] if r["code"] == "MINE")
    assert [line["depth"] for line in mine["conditions"]] == [1, 1, 2, 2]
    assert payonce("policy", "describe").code == 0
