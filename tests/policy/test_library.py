import pytest

from chalicelib.domain.requests.verdict import Decision
from chalicelib.policy.library import Library, Loader, restore
from chalicelib.policy.problems import PolicyError
from tests.support.policies import (
    SHIPPED,
    example,
    fired,
    load,
    problems,
    rule,
    team_file,
    var,
    verdict,
)

CANCEL = {"target": "DELETE /v1/subscriptions/sub_1"}


def test_a_rule_replaces_the_inherited_one_with_its_code():
    policy = load(rules=[rule(var("payee.new"), "NEW_PAYEE", "deny")]).policy

    (reason,) = verdict(policy, "payout", facts={"payee.new": True}).reasons

    assert (reason.code, reason.outcome) == ("NEW_PAYEE", Decision.DENY)


def test_disable_drops_only_the_rule_that_it_names():
    facts = {"payee.new": True, "prior.duplicate": True}

    assert fired(load(disable=["NEW_PAYEE"]).policy, "payout", facts=facts) == ["DUPLICATE_WINDOW"]


def test_a_limit_that_is_set_replaces_the_inherited_one_in_every_currency():
    policy = load(limits={"approval_threshold": {"usd": "5"}}).policy

    assert fired(policy, amount=501) == ["OVER_APPROVAL_THRESHOLD"]
    assert fired(policy, amount=1, currency="eur") == ["CURRENCY_WITHOUT_LIMIT"]


def test_settings_pass_down_a_chain_unless_they_are_set_again():
    base = team_file(
        timezone="Asia/Tokyo",
        duplicate_window="2h",
        actions=["refund", "credit"],
        calls={"POST /v1/a": "hold", "POST /v1/b": "hold"},
        disable=["NEW_PAYEE"],
        examples=[example()],
    )
    top = team_file(
        extends="base", timezone="UTC", actions=["credit"], calls={"POST /v1/b": "allow"}
    )

    file = Library({"base": base, "top": top}, SHIPPED)["top"].file

    assert (file.timezone, file.duplicate_window, file.actions) == ("UTC", "2h", ["credit"])
    assert file.calls == {"POST /v1/a": "hold", "POST /v1/b": "allow"}
    assert "NEW_PAYEE" not in [rule.code for rule in file.rules]
    assert file.examples == []


def test_a_default_of_your_own_may_extend_the_shipped_one():
    library = Library({"default": team_file(rules=[rule()])}, SHIPPED)

    assert fired(library["default"], amount=25001) == ["MINE", "OVER_APPROVAL_THRESHOLD"]
    assert fired(library["approve-everything"]) == ["APPROVAL_REQUIRED", "MINE"]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"extends": "default.json"}, "named `default.json`. Did you mean `default`?"),
        ({"extends": "DEFAULT"}, "Did you mean `default`?"),
        ({"extends": "team"}, "extends: Policies extend in a circle: team → team."),
        ({"disable": ["NEW_PAYE"]}, "no rule NEW_PAYE to disable. Did you mean `NEW_PAYEE`?"),
        ({"disable": ["AGENT_FROZEN"]}, "no rule AGENT_FROZEN to disable."),
        ({"rules": [rule(), rule(False)]}, "rule MINE: Two rules have this code."),
        ({"rules": [rule(code=f"R{n}") for n in range(500)]}, "with those that it extends"),
    ],
)
def test_what_does_not_fit_the_base_is_refused(settings, problem):
    (found,) = problems(**settings)

    assert problem in found


def test_a_circle_of_several_is_refused():
    with pytest.raises(PolicyError, match="a → b → a"):
        Library({"a": team_file(extends="b"), "b": team_file(extends="a")})


def test_a_fault_in_a_base_is_reported_once_and_against_the_base():
    sources = {"base": team_file(timezone="Mars"), "a": team_file(extends="base"), "b": team_file()}

    loaded, found = Loader(sources, SHIPPED).load_all(sources)

    assert [(problem.file, problem.place) for problem in found] == [("base.json", "timezone")]
    assert list(loaded) == ["b"]


def test_the_digest_follows_what_decides_and_nothing_else():
    digest = load().policy.digest

    assert load(description="Ours", examples=[example()]).policy.digest == digest
    assert Library(SHIPPED)["default"].digest == digest
    assert load(limits={"daily_cap": {"usd": "1"}}).policy.digest != digest
    assert load(timezone="Asia/Tokyo").policy.digest != digest


def test_a_stored_policy_is_restored_as_it_was():
    mine = rule({">": [{"/": [var("amount"), 2.0]}, 1e-7]}, approvals=2, require="passkey")
    policy = load(rules=[mine], calls={"POST /v1/a": "hold"}).policy

    assert verdict(restore(policy.text)) == verdict(policy)
    assert fired(policy) == ["MINE"]


def test_an_agent_whose_policy_is_gone_is_held_and_reads_nothing():
    open_default = team_file(calls={"DELETE /v1/subscriptions/*": "allow"})
    policy = Library({"default": open_default}, SHIPPED).for_agent("gone")

    assert fired(policy) == ["POLICY_ERROR"]
    assert verdict(policy, facts={"charge.dispute_open": True}).decision is Decision.DENY
    assert verdict(policy, "call", facts=CANCEL).decision is Decision.DENY
    assert not policy.may_read("/v1/charges")
    assert verdict(restore(policy.text)) == verdict(policy)


def test_reads_match_whole_segments():
    policy = load(reads=["balance", "issuing/cards"]).policy

    assert policy.may_read("/v1/balance")
    assert policy.may_read("/v1/issuing/cards/ic_1")
    assert not policy.may_read("/v1/balance_transactions")
    assert not policy.may_read("/v1/issuing")


def test_a_star_is_one_segment_and_hold_beats_allow():
    policy = load(calls={"POST /v1/a/*": "allow", "POST /v1/*/b": "hold"}).policy

    assert policy.listing_of("POST /v1/a/x") is Decision.ALLOW
    assert policy.listing_of("POST /v1/a/b") is Decision.HOLD
    assert policy.listing_of("POST /v1/a/x/y") is None
    assert policy.listing_of("DELETE /v1/a/x") is None


def test_a_rule_that_reads_a_limit_skips_calls_and_others_do_not():
    always = rule({">=": [var("limits.daily_cap"), 0]}, "LIMITED")
    policy = load(calls={"DELETE /v1/subscriptions/*": "allow"}, rules=[always, rule()]).policy

    assert fired(policy, "call", facts=CANCEL) == ["MINE"]


def test_a_deny_rule_that_cannot_be_evaluated_holds():
    broken = rule({">": [{"/": [1, var("customer.count_30d")]}, 2]}, outcome="deny")

    (reason,) = verdict(load(rules=[broken]).policy).reasons

    assert (reason.code, reason.outcome) == ("POLICY_ERROR", Decision.HOLD)


def test_an_action_that_is_not_permitted_names_the_setting_that_would_permit_it():
    [reason] = verdict(load(actions=["refund"]).policy, "external").reasons
    assert reason.message == "This agent's policy does not list `external` under `actions`."
