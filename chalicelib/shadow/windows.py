"""An agent's usage, and what each customer has had back, during a replay.

The gate keeps these as immutable records, and a replay that rebuilt one for each of a million
outflows would take minutes. These change in place, and rely on time only moving forward.
"""

from operator import sub

from chalicelib.domain.budgets.buckets import MAX_BUCKETS
from chalicelib.domain.windows.periods import CUSTOMER_SECONDS, USAGE_SECONDS
from chalicelib.shadow.past import Outflow

# How often a replay lets go of what has left its windows.
SWEEP_SECONDS = CUSTOMER_SECONDS // 4


class _Buckets:
    def __init__(self) -> None:
        self.firsts: list[int] = []
        self.lasts: list[int] = []
        self.amounts: list[int] = []
        self.total = 0

    def expire(self, now: int) -> None:
        while self.lasts and self.lasts[0] <= now - USAGE_SECONDS:
            self.drop(0)

    def drop(self, index: int) -> None:
        del self.firsts[index], self.lasts[index]
        self.total -= self.amounts.pop(index)


class Spend:
    """What one agent sent without approval in the last 24 hours: a `Usage`."""

    def __init__(self) -> None:
        self._currencies: dict[str, _Buckets] = {}

    def spent(self, currency: str, now: int) -> int:
        if buckets := self._currencies.get(currency):
            buckets.expire(now)
        return buckets.total if buckets else 0

    def has_other_than(self, currency: str) -> bool:
        return len(self._currencies) > (currency in self._currencies)

    def by_currency(self, now: int) -> dict[str, int]:
        return {currency: self.spent(currency, now) for currency in self._currencies}

    def add(self, amount: int, currency: str, now: int) -> None:
        buckets = self._currencies.get(currency) or self._currencies.setdefault(
            currency, _Buckets()
        )
        buckets.total += amount
        if buckets.lasts and buckets.lasts[-1] == now:
            buckets.amounts[-1] += amount
            return
        buckets.firsts.append(now)
        buckets.lasts.append(now)
        buckets.amounts.append(amount)
        count = 0
        for each in self._currencies.values():
            each.expire(now)
            count += len(each.lasts)
        if count > MAX_BUCKETS:
            self._merge_nearest()

    def release(self, amount: int, currency: str, at: int) -> None:
        buckets = self._currencies[currency]
        for index, (first, last) in enumerate(zip(buckets.firsts, buckets.lasts, strict=True)):
            if first <= at <= last:
                buckets.amounts[index] -= amount
                buckets.total -= amount
                if buckets.amounts[index] <= 0:
                    buckets.drop(index)
                return

    def _merge_nearest(self) -> None:
        nearest = []
        for currency, each in self._currencies.items():
            if spans := [*map(sub, each.lasts[1:], each.firsts)]:
                nearest.append((span := min(spans), currency, spans.index(span)))
        if nearest:
            _, currency, index = min(nearest)
            buckets = self._currencies[currency]
            del buckets.firsts[index + 1], buckets.lasts[index]
            later = buckets.amounts.pop(index + 1)
            buckets.amounts[index] += later


class Returns:
    """What has gone back to one customer in the last 30 days, by currency."""

    __slots__ = ("_outflows", "_reviewed", "amounts", "unreviewed")

    def __init__(self) -> None:
        self._outflows: list[Outflow] = []
        # How many of the oldest a person has seen.
        self._reviewed = 0
        self.amounts: dict[str, int] = {}
        self.unreviewed: dict[str, int] = {}

    def count(self, now: int) -> int:
        """It also brings the amounts up to date."""
        while self._outflows and self._outflows[0].created <= now - CUSTOMER_SECONDS:
            self._drop(0)
        return len(self._outflows)

    def add(self, outflow: Outflow) -> None:
        currency = outflow.currency
        self._outflows.append(outflow)
        self.amounts[currency] = self.amounts.get(currency, 0) + outflow.amount
        self.unreviewed[currency] = self.unreviewed.get(currency, 0) + outflow.amount

    def review(self) -> None:
        self._reviewed, self.unreviewed = len(self._outflows), {}

    def release(self, outflow: Outflow) -> None:
        if outflow in self._outflows:
            self._drop(self._outflows.index(outflow))

    def _drop(self, index: int) -> None:
        outflow = self._outflows.pop(index)
        self.amounts[outflow.currency] -= outflow.amount
        if index < self._reviewed:
            self._reviewed -= 1
        else:
            self.unreviewed[outflow.currency] -= outflow.amount
