"""What each customer has had back, during a replay.

The gate keeps this in an immutable ledger, and a replay that rebuilt one for each of a million
outflows would take minutes. This changes in place, and relies on time only moving forward.
"""

from chalicelib.domain.windows.periods import CUSTOMER_SECONDS
from chalicelib.shadow.past import Outflow

# How often a replay lets go of what has left its windows.
SWEEP_SECONDS = CUSTOMER_SECONDS // 4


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
