"""What is known of the past, whether it came from exports or from Stripe's API.

A history can hold a million of these, so they are flat, and share what they can.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from chalicelib.domain.actions import ActionName
from chalicelib.domain.money import Money, Total
from chalicelib.domain.stripe.objects import CLOSED_DISPUTES, is_inquiry

# The facts that are plain text, by name: `reason`, `agent.name`, and metadata.
TextFacts: TypeAlias = Mapping[str, str]

AGENT = "agent.name"
NO_FACTS: TextFacts = MappingProxyType({})

TOOK_MONEY_IN = "Payouts that took money in"

# Objects that one call to Stripe made are dated no further apart than this.
SAME_CALL_SECONDS = 5

_AUTOMATIC = "Automatic payouts, which Stripe makes on its own schedule"
_MAX_SKIPPED_IDS = 20


@dataclass(slots=True, eq=False)
class Outflow:
    id: str
    action: ActionName
    # Empty if the source does not say.
    target: str
    amount: int
    currency: str
    created: int
    # Stripe's id for the refund, payout or transfer, if the source gives it.
    source: str = ""
    # None: not known. Empty: known to be nobody.
    customer: str | None = None
    facts: TextFacts = field(default_factory=lambda: NO_FACTS)
    failed_at: int | None = None
    # All of a charge's refunds added up, which is how the payments export has them.
    summed: bool = False

    @property
    def money(self) -> Money:
        return Money(self.amount, self.currency)


@dataclass(slots=True, eq=False)
class PastCreditNote(Outflow):
    """Its `amount` is its total."""

    # The refund that it made, which is not among the outflows.
    refund: Outflow | None = None
    credited: int = 0
    # Earlier refunds that it only records, which are among them.
    linked: int = 0


@dataclass(slots=True)
class PastCharge:
    amount: int
    collected: int
    currency: str
    # None if a refund's distance from it cannot be told.
    created: int | None
    customer: str | None
    facts: TextFacts
    # What had been refunded before the first outflow that is known. None: there is no telling.
    refunded_before: int | None


class Dispute(NamedTuple):
    opened: int
    # No source says when a dispute was closed, only whether it is by now.
    closed: bool
    inquiry: bool

    @classmethod
    def of(cls, opened: int, status: str) -> "Dispute":
        """One whose status is not given may have closed."""
        return cls(opened, not status or status in CLOSED_DISPUTES, is_inquiry(status))


@dataclass(slots=True)
class Skipped:
    """Rows that were not judged, for one reason."""

    # Whether an outflow may be missing from the review because of it.
    worrying: bool
    count: int = 0
    ids: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Past:
    sources: list[str] = field(default_factory=list)
    # Oldest first.
    outflows: list[Outflow] = field(default_factory=list)
    # Outflows before this only fill the windows, and are not reported.
    since: int = 0
    charges: dict[str, PastCharge] = field(default_factory=dict)
    disputes: dict[str, tuple[Dispute, ...]] = field(default_factory=dict)
    # What to take for a charge that `disputes` does not mention. None: not known.
    other_disputes: tuple[Dispute, ...] | None = None
    # By target: what Stripe did as a part of another request. Not judged, but it can be repeated.
    side_effects: dict[str, list[Outflow]] = field(default_factory=dict)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    # The payouts that Stripe made by itself in the period, which no gate would be asked for.
    automatic: Total = field(default_factory=Total)
    # The outflows all seem to be such payouts, so they say nothing of what limits an agent needs.
    only_automatic: bool = False
    # What the source cannot show, and what was assumed in reading it.
    warnings: list[str] = field(default_factory=list)

    def skip(self, reason: str, row_id: str, *, worrying: bool = False) -> None:
        skipped = self.skipped.get(reason) or self.skipped.setdefault(reason, Skipped(worrying))
        skipped.count += 1
        if skipped.count <= _MAX_SKIPPED_IDS and row_id:
            skipped.ids.append(row_id)

    def set_apart(self, payout_id: str, money: Money, created: int) -> None:
        if created >= self.since:
            self.skip(_AUTOMATIC, payout_id)
            self.automatic.add(money.currency, 1, money.amount)
        else:
            self.skip("Automatic payouts before --since", payout_id)

    @property
    def losses(self) -> list[str]:
        """The rows that a person must hear of, whichever output they asked for."""
        return [
            f"Not judged: {reason}."
            + (f" ({rows.count:,}, like {rows.ids[0]})" if rows.ids[1:] else "")
            for reason, rows in self.skipped.items()
            if rows.worrying
        ]

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
