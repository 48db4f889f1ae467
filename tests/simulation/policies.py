"""The policies that the agents are under. The auditor has its own copy of each figure."""

import json
from functools import cache

from chalicelib.adapters.policy_files import read_sources, shipped_directory
from chalicelib.policy.library import Library
from tests.simulation import errands

CAP = 40000
SELLER, UNLISTED = "acct_seller", "acct_unlisted"
# As a platform names it, and as its organisation does.
NAMES_OF_THE_SELLER = [SELLER, f"acct_platform/{SELLER}"]

_TEAM = {
    "version": 1,
    "extends": "billing",
    # Each agent's first request would wait for that budget to be counted, and race with no other.
    "disable": ["DAILY_COUNT_EXCEEDED", "NEW_PAYEE"],
    "actions": [*errands.ACTIONS, "payout", "transfer", "payment", "external", "card"],
    "accounts": NAMES_OF_THE_SELLER,
    "calls": {
        f"POST {errands.LISTED_CALL}": {"outcome": "allow", "params": ["amount_off", "currency"]}
    },
    "limits": {"daily_cap": {"usd": str(CAP // 100)}},
}
_BUDGETS = {
    "ALL": {"per": "gate", "over": "24h", "max": {"usd": "500.00"}},
    "MANY": {"per": "gate", "over": "24h", "max_count": 6, "outcome": "deny"},
    "EACH": {"per": "customer", "over": "24h", "max_count": 2, "outcome": "deny"},
}
_TWO_LEADS = {
    "code": "TWO_LEADS",
    "outcome": "hold",
    "message": "An amount this large needs two leads.",
    "when": {">": [{"var": "amount"}, 15000]},
    "reviewers": ["@leads"],
    "approvals": 2,
    "escalate": {"after": "4h", "to": ["@finance"]},
}
TEAMS = {
    "team": _TEAM,
    "no-budgets": _TEAM | {"budgets": {}},
    "no-cards": _TEAM | {"actions": ["refund", "credit", "payout"]},
    "two-leads": _TEAM | {"rules": [_TWO_LEADS]},
}


@cache
def policies_with(*, budgets):
    extra = {"budgets": _BUDGETS if budgets else {}}
    sources = {name: json.dumps(extra | policy).encode() for name, policy in TEAMS.items()}
    return Library(read_sources(shipped_directory()) | sources)
