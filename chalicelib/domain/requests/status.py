"""The statuses of a request, and the only ways between them."""

from enum import StrEnum


class Status(StrEnum):
    HELD = "held"
    DENIED = "denied"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELED = "canceled"
    ALLOWED = "allowed"
    EXECUTING = "executing"
    UNKNOWN = "unknown"
    EXECUTED = "executed"
    FAILED = "failed"

    @property
    def in_flight(self) -> bool:
        return self in (Status.EXECUTING, Status.UNKNOWN)

    @property
    def open(self) -> bool:
        return self is Status.HELD or self.in_flight

    @property
    def unsettled(self) -> bool:
        """Whether it has gone ahead, and the gate has not heard how it ended."""
        return self is Status.ALLOWED or self.in_flight

    @property
    def spent(self) -> bool:
        """Whether the money has moved, or may have."""
        return self is Status.EXECUTED or self.unsettled

    @property
    def unpaid(self) -> bool:
        """Whether it has ended, and no money has moved."""
        return not (self.open or self.spent)

    def can_become(self, other: "Status") -> bool:
        return other in _NEXT.get(self, ())


_NEXT = {
    Status.HELD: (
        Status.EXECUTING,
        Status.ALLOWED,
        Status.REJECTED,
        Status.EXPIRED,
        Status.CANCELED,
        Status.DENIED,
    ),
    # A card's approval expires if the purchase is not tried again.
    Status.ALLOWED: (Status.EXECUTED, Status.FAILED, Status.EXPIRED),
    # One that was never sent goes back to a person if it would no longer be allowed.
    Status.EXECUTING: (Status.EXECUTED, Status.FAILED, Status.UNKNOWN, Status.HELD),
    Status.UNKNOWN: (Status.EXECUTED, Status.FAILED),
    # Stripe can fail a refund or a payout days after it succeeded.
    Status.EXECUTED: (Status.FAILED,),
    # An effect can turn up after a person said that there was none, or one that may be its own.
    Status.FAILED: (Status.EXECUTED, Status.UNKNOWN),
}
