"""What a request's index entries say of it, so that thousands can be summed up from keys alone.

An entry's sort key ends with the request's id, a slash, and these. They are hints: whatever is
shown or decided is read from the row.
"""

import zlib
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from chalicelib.domain.ids import made_at
from chalicelib.domain.money import Money
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import MINUTE

# Nearly every request that needs no reviewer has ended this soon after it was made.
PROMPT_SECONDS = 5 * MINUTE

_MOST_KIN = 3


class Likeness(StrEnum):
    ALONE = "alone"
    DUPLICATE = "duplicate"
    # A call, or one with a payment to compare.
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class HoldBrief:
    id: str
    agent: str
    action: str
    money: Money
    held_until: int
    likeness: Likeness
    # The same for holds that the same reviewers may decide.
    audience: str
    # The related requests that were held too.
    kin: tuple[str, ...]

    @classmethod
    def of(cls, hold: Request) -> Self:
        likeness = Likeness.ALONE if hold.stands_alone else Likeness.OTHER
        entries = (related.entry for related in hold.snapshot.related)
        return cls(
            hold.id,
            hold.agent,
            str(hold.movement.action),
            hold.movement.money,
            hold.held_until,
            Likeness.DUPLICATE if hold.verdict.duplicate else likeness,
            _audience(hold),
            tuple(entry.id for entry in entries if entry.status is Status.HELD)[:_MOST_KIN],
        )

    @classmethod
    def parse(cls, request_id: str, text: str) -> Self:
        agent, action, until, likeness, audience, kin, amount, currency = text.split("/", 7)
        money, ids = Money(int(amount), currency), tuple(kin.split())
        return cls(request_id, agent, action, money, int(until), Likeness(likeness), audience, ids)

    def __str__(self) -> str:
        return (
            f"{self.agent}/{self.action}/{self.held_until}/{self.likeness}/{self.audience}/"
            f"{' '.join(self.kin)}/{self.money.amount}/{self.money.currency}"
        )


@dataclass(frozen=True, slots=True)
class SendBrief:
    """A request that has gone ahead, and that the sweeper or a person has yet to finish."""

    id: str
    status: Status
    awaits_people: bool

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(request.id, request.status, request.awaits_people)

    @classmethod
    def parse(cls, request_id: str, text: str) -> Self:
        status, _, asked = text.partition("/")
        return cls(request_id, Status(status), bool(asked))

    def __str__(self) -> str:
        return f"{self.status}{'/asked' * self.awaits_people}"


@dataclass(frozen=True, slots=True)
class LastingBrief:
    """A payment that reconcile must find on a later day than the one it was asked for on."""

    id: str
    last_at: int
    action: str
    account: str

    @classmethod
    def of(cls, request: Request) -> Self | None:
        if not request.went_ahead:
            return None
        created = (request.result or {}).get("created")
        last_at = max(request.changed_at, created if isinstance(created, int) else 0)
        action, account = request.movement.action, request.action.account or ""
        late = last_at >= made_at(request.id) + PROMPT_SECONDS
        lasting = late or account or action.kind.checked_only_if_used
        return cls(request.id, last_at, str(action), account) if lasting else None

    @classmethod
    def parse(cls, request_id: str, text: str) -> Self:
        last_at, action, account = text.split("/", 2)
        return cls(request_id, int(last_at), action, account)

    def __str__(self) -> str:
        return f"{self.last_at}/{self.action}/{self.account}"


def search_form(value: str) -> str:
    """A value as searches compare it: without a leading #, and in one case."""
    return value.strip().removeprefix("#").casefold()


def search_mark(value: str) -> str:
    """A short checksum of a value. Some collide, so a match is checked against the row."""
    return _checksum(search_form(value))[:5]


def _audience(hold: Request) -> str:
    quorums = hold.verdict.quorums
    waited = hold.hold.escalated_at - hold.held_since if hold.hold else 0
    widened = [bool(quorum.added_after(waited)) for quorum in quorums]
    given = [(r.reviewer, r.method, r.groups, hold.snapshot.matches(r.seen)) for r in hold.reviews]
    return _checksum(repr((sorted(map(repr, zip(quorums, widened, strict=True))), given)))


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
