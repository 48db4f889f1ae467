"""The changes to a policy that a hold is evidence for, each tried on the hold's own facts."""

import json
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.money import Money
from chalicelib.policy.facts import LIMITS
from chalicelib.policy.library import Loader
from chalicelib.policy.policy import Policy
from chalicelib.policy.problems import PolicyError
from chalicelib.report.story import Step

# A limit is raised to a round figure, and at most this many times over.
_ROUND = tuple(map(Decimal, ("1", "1.5", "2", "2.5", "3", "4", "5", "7.5")))
_MOST_RAISED = 4


class Kind(StrEnum):
    RAISE = "raise"
    DISABLE = "disable"
    DENY = "deny"


@dataclass(frozen=True, slots=True)
class Proposal:
    kind: Kind
    # A limit's name, or a rule's code.
    subject: str
    currency: str = ""
    # In major units, as a policy has it.
    amount: str = ""

    def name_under(self, policy: Policy) -> str:
        """Evidence is for one text of a policy: under another, other holds would have come."""
        return " ".join((policy.digest[:16], *astuple(self))).rstrip()

    @property
    def money(self) -> Money:
        return Money.from_major(self.amount, self.currency)

    def settings(self, policy: Policy) -> JsonObject:
        """What to write in a policy file."""
        if self.kind is Kind.RAISE:
            # A limit that is set replaces the inherited one in every currency.
            others = policy.file.limits[self.subject]
            return {"limits": {self.subject: {**others, self.currency: self.amount}}}
        if self.kind is Kind.DISABLE:
            return {"disable": [self.subject]}
        rule = next(rule for rule in policy.file.rules if rule.code == self.subject)
        kept = rule.model_dump(
            mode="json", include={"code", "actions", "message", "when"}, exclude_defaults=True
        )
        return {"rules": [{"code": rule.code, "outcome": "deny"} | kept]}


@lru_cache(maxsize=64)
def proposals(policy: Policy) -> list[Proposal]:
    """Nothing that weakens a rule against duplicates, or one that denies, is ever proposed."""
    holds = {rule.code for rule in policy.file.rules if rule.outcome == "hold"}
    loose = [r for r in policy.rules if r.reason.code in holds and not r.reason.duplicate]
    guarding = {name for rule in policy.rules if rule not in loose for name in rule.limits}
    raisable = {name for rule in loose for name in rule.limits} - guarding
    return [
        *(
            Proposal(Kind.RAISE, name, currency, amount)
            for name, amounts in policy.file.limits.items()
            if LIMITS + name in raisable
            for currency, now in amounts.items()
            for amount in _above(now)
        ),
        *(Proposal(Kind.DISABLE, rule.reason.code) for rule in loose if not rule.limits),
        *(Proposal(Kind.DENY, code) for code in sorted(holds)),
    ]


def bearing_on(policy: Policy, held: Step) -> Iterator[Proposal]:
    """Those that touch a rule that held this request."""
    codes = held.deciding_codes
    read = {name for rule in policy.rules if rule.reason.code in codes for name in rule.limits}
    for proposal in proposals(policy):
        if proposal.kind is not Kind.RAISE:
            if proposal.subject in codes:
                yield proposal
        elif LIMITS + proposal.subject in read:
            # A limit that lacks the request's currency is converted from another.
            converted = held.currency not in policy.file.limits[proposal.subject]
            if converted or proposal.currency == held.currency:
                yield proposal


@lru_cache(maxsize=512)
def amended(policy: Policy, proposal: Proposal) -> Policy | None:
    """The policy with the very lines that would be suggested. None if they do not load."""
    draft = {"version": 1, "extends": "current", **proposal.settings(policy)}
    sources = {"current": policy.text.encode(), "draft": json.dumps(draft).encode()}
    try:
        return Loader(sources).load("draft").policy
    except PolicyError:
        return None


def _above(limit: str) -> Iterator[str]:
    """Whole units only, which every currency takes, with as many decimals as the team wrote."""
    now = Decimal(limit)
    for power in (now.adjusted(), now.adjusted() + 1):
        for figure in (each.scaleb(power) for each in _ROUND):
            if now < figure <= _MOST_RAISED * now and figure == int(figure):
                yield f"{figure:.{len(limit.partition('.')[2])}f}"
