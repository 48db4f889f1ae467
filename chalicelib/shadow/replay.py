"""Past outflows, oldest first, through the decision function that live traffic goes through.

Each is judged on what had happened by then. Whatever the verdict, it did happen, so it stays in
the windows of those after it: as if a reviewer had approved each hold at once, and a person had
made each denied one by hand. As in the gate, only what is allowed counts against the agent's cap.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from chalicelib.domain.actions import ActionName
from chalicelib.domain.requests.verdict import Decision, Reason, Verdict
from chalicelib.policy.decide import decide
from chalicelib.policy.policy import Policy
from chalicelib.shadow.memory import Memory
from chalicelib.shadow.past import Outflow, Past


@dataclass(frozen=True, slots=True, eq=False)
class Ruling:
    """A verdict without its facts, so that all outflows with the same reasons share one."""

    decision: Decision
    # Denials first, then as the policy lists its rules.
    reasons: tuple[Reason, ...]
    codes: tuple[str, ...]
    duplicate: bool


class Pair(NamedTuple):
    earlier: Outflow
    later: Outflow


@dataclass(frozen=True, slots=True)
class Replay:
    policy: Policy
    outflows: list[Outflow]
    rulings: list[Ruling]
    duplicates: list[Pair]
    # By a rule's code: for how many outflows it was not evaluated, and for want of what.
    unevaluated: Counter[str]
    lacking: dict[str, set[str]]
    # By action: how many outflows could not be compared with those before them.
    uncompared: Counter[ActionName]

    def __iter__(self) -> "zip[tuple[Outflow, Ruling]]":
        return zip(self.outflows, self.rulings, strict=True)


def replay(past: Past, policy: Policy) -> Replay:
    first = bisect_left(past.outflows, past.since, key=lambda outflow: outflow.created)
    result = Replay(policy, past.outflows[first:], [], [], Counter(), defaultdict(set), Counter())
    memory = Memory(past, policy)
    subsets: dict[tuple[ActionName, tuple[str, ...]], _EvaluableRules] = {}
    rulings: dict[tuple[str, ...], Ruling] = {}
    for outflow in past.outflows:
        facts, earlier = memory.add(outflow)
        known = outflow.action, tuple(facts)
        subset = subsets.get(known) or subsets.setdefault(known, _EvaluableRules(policy, *known))
        verdict = decide(subset.policy, facts)
        codes = tuple([reason.code for reason in verdict.reasons])
        ruling = rulings.get(codes) or rulings.setdefault(codes, _ruling(policy, verdict))
        if not codes:
            memory.spend(outflow)
        elif ruling.decision is Decision.HOLD:
            memory.approve()
        if outflow.created >= past.since:
            subset.outflows += 1
            result.rulings.append(ruling)
            # If either failed in the end, nothing was paid twice.
            if ruling.duplicate and earlier and not (earlier.failed_at or outflow.failed_at):
                result.duplicates.append(Pair(earlier, outflow))
    for (action, _), subset in subsets.items():
        if subset.outflows and any("prior.duplicate" in names for names in subset.lacking.values()):
            result.uncompared[action] += subset.outflows
        for code, names in subset.lacking.items() if subset.outflows else ():
            result.unevaluated[code] += subset.outflows
            result.lacking[code] |= names
    return result


class _EvaluableRules:
    """The policy without the rules that these facts are not enough for."""

    def __init__(self, policy: Policy, action: ActionName, known: Collection[str]) -> None:
        self.lacking = {
            rule.reason.code: names
            for rule in policy.rules
            if action in rule.actions or (rule.bears_on(action) and "refund_amount" in known)
            if (names := {*rule.condition.reads} - {*known, *rule.limits})
        }
        self.policy = copy(policy)
        self.policy.rules = [rule for rule in policy.rules if rule.reason.code not in self.lacking]
        self.outflows = 0


def _ruling(policy: Policy, verdict: Verdict) -> Ruling:
    places = {rule.reason.code: place for place, rule in enumerate(policy.rules)}
    reasons = sorted(
        verdict.reasons, key=lambda r: (r.outcome is not Decision.DENY, places.get(r.code, -1))
    )
    codes = tuple(dict.fromkeys(str(reason.code) for reason in reasons))
    return Ruling(verdict.decision, tuple(reasons), codes, verdict.duplicate)
