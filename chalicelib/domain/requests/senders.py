"""Who takes a request to its rail. Each has its own small lifecycle, and its own words for it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field

from chalicelib.domain.requests.entry import Entry
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import StripeCall
from chalicelib.domain.text import DAY, HOUR

# How long an agent that keeps the rail to itself has to report, before reviewers are asked.
REPORT_WITHIN_SECONDS = HOUR
# How long an approved purchase may be tried again.
CARD_APPROVAL_SECONDS = DAY


class Lease(NamedTuple):
    """A worker's claim on a send. It outlasts the worker, so a lapsed one means a dead worker."""

    name: str
    start: int
    end: int


class Delay(StrEnum):
    """Why a request that may go ahead has not."""

    FROZEN = "frozen"
    NOT_PERMITTED = "not_permitted"
    KEY_REFUSED = "key_refused"
    UNCHECKED = "unchecked"
    BLOCKED = "blocked"
    RATE_LIMITED = "rate_limited"


@dataclass(frozen=True, slots=True)
class Objection:
    """Why a request in doubt is not sent again. With neither, its approval no longer counts."""

    # The messages of the reasons that it has gained.
    reasons: tuple[str, ...]
    # The payments like it that have been made since.
    payments: tuple[Entry, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Sending:
    """The work left on a request that may go to Stripe, or may have gone."""

    # When the sweeper next attends to it. While there is a lease, that is when the lease ends.
    due_at: int
    lease: str | None = None
    # The earliest send that Stripe may have acted on. None: it surely has not acted.
    sent_at: int | None = None
    recoveries: int = 0
    # What kept its last attempt from having an effect, while none has had one.
    delay: Delay | None = None
    objection: Objection | None = None

    def under(self, lease: Lease) -> "Sending":
        """The sender under a lease, committed before a send. From then on it may have been sent."""
        sent_at = self.sent_at or lease.start
        return replace(self, lease=lease.name, due_at=lease.end, sent_at=sent_at)


class BaseSender(ABC):
    # Whether the call reaches Stripe through the gate.
    executes: ClassVar[bool] = True
    # Whether the gate finds out by itself how it ended.
    recovers: ClassVar[bool] = False
    # Whether people hear of a lost or late outcome before the agent has asked about it.
    supervised: ClassVar[bool] = True
    # Whether `allowed` lets money move without another word from the gate.
    pays_when_allowed: ClassVar[bool] = True
    # The status that it takes when no word has come in time. With none, people are asked.
    lapses_to: ClassVar[Status | None] = None

    # For a request that is allowed: its state, and the agent's next step.
    is_allowed: ClassVar[str] = "is allowed. The gate does not make it: the agent does."
    when_allowed: ClassVar[str] = ""
    why_failed: ClassVar[str] = "The gate could not send it to Stripe, and has stopped trying."
    # For people, about one with no outcome.
    is_stuck: ClassVar[str] = "may or may not have been made."
    paid_by: ClassVar[str] = ""

    @property
    def due_at(self) -> int | None:
        """When the sweeper next attends to it."""
        return None

    @property
    def busy_until(self) -> int | None:
        """Until when it counts as in flight. The gate cannot see another sender finish."""
        return None

    @property
    def act_by(self) -> int | None:
        """The last moment to act on being allowed."""
        return None

    @property
    def reference(self) -> str | None:
        """The rail's name for the payment, as reported by whoever made it."""
        return None

    @abstractmethod
    def cleared(self, lease: Lease, *, approved: bool) -> tuple[Status, Self]:
        """What becomes of a request once the policy, or a reviewer, lets it go ahead."""

    @abstractmethod
    def finished(self) -> Self:
        """With no work left for the sweeper."""


@dataclass(frozen=True)
class GateSender(BaseSender):
    """The gate sends the call that it stored."""

    recovers: ClassVar[bool] = True

    kind: Literal["gate"] = "gate"
    call: StripeCall | None = None
    sending: Sending | None = None

    @property
    def due_at(self) -> int | None:
        return self.sending.due_at if self.sending else None

    def cleared(self, lease: Lease, *, approved: bool) -> tuple[Status, Self]:
        return Status.EXECUTING, replace(self, sending=Sending(due_at=lease.end).under(lease))

    def finished(self) -> Self:
        return replace(self, sending=None)


@dataclass(frozen=True)
class _Outsider(BaseSender):
    """The gate can only wait to hear from it."""

    due_at: int | None = None

    def finished(self) -> Self:
        return replace(self, due_at=None)


@dataclass(frozen=True)
class RelaySender(_Outsider):
    """Observe mode: the agent's own call is passed on as it came."""

    supervised: ClassVar[bool] = False
    lapses_to: ClassVar[Status | None] = Status.UNKNOWN
    is_stuck: ClassVar[str] = (
        "went to Stripe while it was observed, and got no answer. The agent is asking what became "
        "of it, and the gate will not send it again."
    )

    kind: Literal["relay"] = "relay"
    busy_until: int | None = None

    def cleared(self, lease: Lease, *, approved: bool) -> tuple[Status, Self]:
        return Status.EXECUTING, replace(self, busy_until=lease.end, due_at=lease.end)


@dataclass(frozen=True)
class AgentSender(_Outsider):
    """Decision only: the agent pays, and reports the outcome."""

    executes: ClassVar[bool] = False
    when_allowed: ClassVar[str] = (
        "Nothing has been paid by the gate. Unless you already have, make this payment now, once, "
        "with {id} as its idempotency key. Then report how it ended: "
        "POST /v1/gate/requests/{id}/outcome."
    )
    why_failed: ClassVar[str] = "The agent reported that it was not made."
    is_stuck: ClassVar[str] = (
        "was allowed, for the agent to make itself. It has not said how it ended."
    )
    paid_by: ClassVar[str] = "The agent itself, once it is allowed"

    kind: Literal["agent"] = "agent"
    busy_until: int | None = None
    act_by: int | None = None
    reference: str | None = None
    # Several idempotency keys can join one hold. This is the one that was told to pay.
    taken_by: str | None = None

    def cleared(self, lease: Lease, *, approved: bool) -> tuple[Status, Self]:
        until = lease.start + REPORT_WITHIN_SECONDS
        return Status.ALLOWED, replace(self, busy_until=lease.end, act_by=until, due_at=until)


@dataclass(frozen=True)
class CardSender(_Outsider):
    """A card network asks through Stripe, and cannot wait: an approval admits one retry."""

    executes: ClassVar[bool] = False
    pays_when_allowed: ClassVar[bool] = False
    lapses_to: ClassVar[Status | None] = Status.EXPIRED
    is_allowed: ClassVar[str] = "is approved, and goes through when the card is tried again."
    when_allowed: ClassVar[str] = (
        "Try the purchase again within a day: once, at that merchant, for that amount."
    )
    why_failed: ClassVar[str] = "Stripe declined or reversed the authorization."

    kind: Literal["card"] = "card"
    act_by: int | None = None

    def cleared(self, lease: Lease, *, approved: bool) -> tuple[Status, Self]:
        if not approved:
            return Status.EXECUTED, self
        until = lease.start + CARD_APPROVAL_SECONDS
        return Status.ALLOWED, replace(self, act_by=until, due_at=until)


Sender: TypeAlias = Annotated[
    GateSender | RelaySender | AgentSender | CardSender, Field(discriminator="kind")
]
