"""How many holds reviewers would have had at other limits, and which limits to start from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import count, product
from math import ceil
from typing import NamedTuple

from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.money import Money, Rates, Total
from chalicelib.domain.requests.verdict import Decision
from chalicelib.domain.text import DAY
from chalicelib.domain.windows.usage import Usage
from chalicelib.policy.facts import LIMITS
from chalicelib.policy.policy import Policy
from chalicelib.policy.values import minor_units
from chalicelib.shadow.past import AGENT, Outflow, Past
from chalicelib.shadow.replay import replay

THRESHOLD, CAP = "approval_threshold", "daily_cap"

# Each pair of limits is a whole replay, so a long history is sampled from its end.
MAX_SAMPLE = 10_000
# With fewer outflows than this, a percentile says little.
FEW = 20

_COVERED = 0.95
_ROUND_TENTHS = (10, 15, 20, 25, 30, 40, 50, 60, 75)
_WEEK = 7 * DAY


class Limits(NamedTuple):
    # None: the policy has none in this currency.
    threshold: Money | None
    cap: Money | None


@dataclass(frozen=True, slots=True)
class Workload:
    """For one currency, or for all that share a cap."""

    # The commonest first, which its limits are in.
    currencies: tuple[str, ...]
    outflows: int
    current: Limits
    suggested: Limits
    holds: dict[Limits, int]

    @property
    def thresholds(self) -> list[Money]:
        return _ascending({limits.threshold for limits in self.holds})

    @property
    def caps(self) -> list[Money]:
        return _ascending({limits.cap for limits in self.holds})


@dataclass(frozen=True, slots=True)
class Tuning:
    workloads: list[Workload]
    sampled: bool
    seconds: int

    def weekly(self, holds: int) -> float | None:
        """None if the history is too short to speak of weeks."""
        return holds * _WEEK / self.seconds if self.seconds >= _WEEK else None


def tune(past: Past, policy: Policy, *, grid: bool) -> Tuning | None:
    """With `grid`, half and twice the suggested limits are tried too, in every pairing."""
    sample = replace(past, outflows=past.outflows[-MAX_SAMPLE:])
    reported = [outflow for outflow in sample.outflows if outflow.created >= past.since]
    has_limits = {LIMITS + THRESHOLD, LIMITS + CAP} <= policy.facts_read
    if not reported or not has_limits or past.only_automatic:
        return None
    groups = defaultdict(list)
    for outflow in reported:
        groups[outflow.currency in policy.rates or outflow.currency].append(outflow)
    workloads = [_workload(policy, each) for each in sorted(groups.values(), key=len, reverse=True)]
    choices = [_choices(workload, grid) for workload in workloads]
    for candidate in zip(*choices, strict=True):
        holds = _holds(sample, policy, candidate)
        for workload, limits in zip(workloads, candidate, strict=True):
            workload.holds[limits] = sum(holds[currency] for currency in workload.currencies)
    sampled = (
        len(past.outflows) > MAX_SAMPLE and past.outflows[-MAX_SAMPLE - 1].created >= past.since
    )
    return Tuning(workloads, sampled, reported[-1].created - reported[0].created)


def limit_settings(policy: Policy, candidate: Sequence[Limits]) -> dict[str, dict[str, int]]:
    """What a policy file would have to say, by limit and currency."""
    stated = {name: minor_units(policy.file.limits[name]) for name in (THRESHOLD, CAP)}
    for limits in candidate:
        for name, money in zip(stated, limits, strict=True):
            if money and money.amount != policy.limits.get((LIMITS + name, money.currency)):
                figure = {money.currency: money.amount}
                # Those that share the limit move with it, and those with a rate need no figure.
                stated[name] |= policy.rates.limit(figure)
                for rated in policy.file.rates if money.currency in policy.file.rates else ():
                    del stated[name][rated]
                stated[name] |= figure
    return stated


def _workload(policy: Policy, outflows: list[Outflow]) -> Workload:
    currencies = tuple(money.currency for money in Total.of(outflows).money)
    main = currencies[0]
    converted = [
        replace(each, amount=policy.rates.total({each.currency: each.amount}, main), currency=main)
        if each.currency != main
        else each
        for each in outflows
    ]
    return Workload(currencies, len(outflows), _current(policy, main), _suggest(converted), {})


def _current(policy: Policy, currency: str) -> Limits:
    amounts = (policy.limits.get((LIMITS + name, currency)) for name in (THRESHOLD, CAP))
    return Limits(*(None if amount is None else Money(amount, currency) for amount in amounts))


def _suggest(outflows: list[Outflow]) -> Limits:
    """A threshold that 95% of refunds fit under, and a cap that 95% of an agent's days do."""
    currency = outflows[0].currency
    # A few large payouts would otherwise set the limit for every refund.
    usual = [outflow for outflow in outflows if outflow.action is Refund.name] or outflows
    threshold = _rounded_up(_percentile([outflow.amount for outflow in usual]), currency)
    usage: dict[str, Usage] = defaultdict(Usage)
    peaks: Counter[tuple[str, int]] = Counter()
    for outflow in (outflow for outflow in outflows if outflow.amount <= threshold.amount):
        agent, now = outflow.facts.get(AGENT, ""), outflow.created
        usage[agent] = usage[agent].spending(outflow.money, now)
        peaks[agent, now // DAY] = max(peaks[agent, now // DAY], usage[agent].spent(currency, now))
    cap = max(_percentile([*peaks.values()]), threshold.amount)
    return Limits(threshold, _rounded_up(cap, currency))


def _choices(workload: Workload, grid: bool) -> list[Limits]:
    if not grid:
        return [workload.current, workload.suggested]
    axes = [
        [current, _scaled(suggested, 0.5), suggested, _scaled(suggested, 2)]
        for current, suggested in zip(workload.current, workload.suggested, strict=True)
    ]
    return [Limits(*pair) for pair in product(*axes)]


def _holds(past: Past, policy: Policy, candidate: tuple[Limits, ...]) -> Counter[str]:
    variant = copy(policy)
    variant.limits = policy.limits | {
        (LIMITS + name, currency): amount
        for name, stated in limit_settings(policy, candidate).items()
        for currency, amount in Rates(policy.file.rates).limit(stated).items()
    }
    judged = replay(past, variant)
    return Counter(
        outflow.currency for outflow, ruling in judged if ruling.decision is Decision.HOLD
    )


def _percentile(amounts: list[int]) -> int:
    return sorted(amounts)[ceil(_COVERED * len(amounts)) - 1]


def _scaled(money: Money | None, factor: float) -> Money | None:
    return money and _rounded_up(int(money.amount * factor), money.currency)


def _rounded_up(amount: int, currency: str) -> Money:
    """To a figure that a person would choose: 10, 15, 20, 25, 30, 40, 50, 60, 75, 100…"""
    unit = Money.from_major("1", currency).amount
    figures = (unit * tenths * 10**power for power in count() for tenths in _ROUND_TENTHS)
    return Money(next(figure for figure in figures if figure >= amount), currency)


def _ascending(amounts: set[Money | None]) -> list[Money]:
    return sorted(filter(None, amounts), key=lambda money: money.amount)
