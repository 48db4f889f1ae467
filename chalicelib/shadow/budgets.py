"""A policy's budgets during a replay, kept in the gate's own records."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial

from chalicelib.domain.actions.base import Movement
from chalicelib.domain.actions.subject import Split
from chalicelib.domain.budgets.counts import BY_METADATA, Counted, Share, Window
from chalicelib.domain.requests.verdict import FactValue
from chalicelib.policy.policy import Policy
from chalicelib.shadow.past import AGENT, Outflow


def facts_wanted(policy: Policy) -> set[str]:
    """What its rules read, and the metadata that names a ticket or that a budget is kept by."""
    scopes = (budget.spec.per for budget in policy.budgets)
    tickets = {BY_METADATA + key for key in policy.file.ticket_keys}
    return policy.facts_read | tickets | {per for per in scopes if per.startswith(BY_METADATA)}


class Budgets:
    def __init__(self, policy: Policy) -> None:
        self._budgets, self._read_for = policy.budgets, cache(policy.budgets_read_for)
        self._shares: dict[tuple[str, str], Share] = defaultdict(Share)

    def add(self, outflow: Outflow, facts: dict[str, FactValue]) -> list[Callable[[], None]]:
        """Add to its facts, and count it. Returns what would free it again."""
        now, frees = outflow.created, list[Callable[[], None]]()
        for budget in self._budgets:
            window = budget.window
            if (holder := _holder(window, outflow, facts)) is None:
                continue
            key = window.code, holder
            if budget in self._read_for(outflow.action):
                facts |= budget.facts(self._shares[key] if holder else None, outflow.currency, now)
            split = Split(refunded=int(facts.get("refund_amount", 0)))
            part = window.part_of(Movement(outflow.action, "", outflow.money, split=split))
            if holder and part:
                counted = Counted(*key, part, window.period.filed_at(now))
                self._shares[key] = self._shares[key].adding(counted, window, now)
                frees.append(partial(self._free, counted))
        return frees

    def _free(self, counted: Counted) -> None:
        key = counted.window, counted.share
        self._shares[key] = self._shares[key].removing(counted)


def _holder(window: Window, outflow: Outflow, facts: Mapping[str, FactValue]) -> str | None:
    """Empty if it falls under nobody's budget, and None if the history does not say."""
    needs = "customer.id" if window.per == "customer" else window.per
    if window.per == "payee" and outflow.action.kind.has_payee and not outflow.target:
        return None
    if needs.startswith(("customer.", BY_METADATA)) and needs not in facts:
        return None
    value = str(facts.get(needs, ""))
    movement = Movement(outflow.action, outflow.target, outflow.money, customer=value)
    agent = outflow.facts.get(AGENT) or "the agent"
    return window.holder(agent, movement, {needs.removeprefix(BY_METADATA): value}) or ""
