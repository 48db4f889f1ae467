"""What the index `summary` holds of each request, so that thousands can be read in one query.

An index lags, so only totals, order and grouping rest on these. A request that is shown is read.
"""

import zlib
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from chalicelib.domain.money import Money
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import MINUTE

# Nearly every request that needs no reviewer has ended this soon after it was made.
PROMPT_SECONDS = 5 * MINUTE

_MOST_RELATED = 3


class Likeness(StrEnum):
    ALONE = "alone"
    DUPLICATE = "duplicate"
    # A call, or one with a payment to compare.
    OTHER = "other"


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestSummary:
    id: str
    agent: str
    action: str
    status: Status
    money: Money
    account: str = ""
    # When it last changed, or when Stripe made its object if that was later.
    last_at: int
    awaits_people: bool = False
    # A `search_mark` for each value in its metadata.
    marks: tuple[str, ...] = ()

    # The rest are for a hold.
    held_until: int = 0
    likeness: Likeness = Likeness.OTHER
    # The same for holds that the same reviewers may decide.
    audience: str = ""
    related_holds: tuple[str, ...] = ()

    @classmethod
    def of(cls, request: Request) -> Self:
        created = (request.result or {}).get("created")
        summary = cls(
            id=request.id,
            agent=request.agent,
            action=str(request.movement.action),
            status=request.status,
            money=request.movement.money,
            account=request.action.account or "",
            last_at=max(request.changed_at, created if isinstance(created, int) else 0),
            awaits_people=request.awaits_people,
            marks=tuple(sorted({*map(search_mark, request.action.metadata.values())})),
        )
        if request.status is not Status.HELD:
            return summary
        likeness = Likeness.ALONE if request.stands_alone else Likeness.OTHER
        related = (each.entry for each in request.snapshot.related)
        return replace(
            summary,
            held_until=request.held_until,
            likeness=Likeness.DUPLICATE if request.verdict.duplicate else likeness,
            audience=_audience(request),
            related_holds=tuple(e.id for e in related if e.status is Status.HELD)[:_MOST_RELATED],
        )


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
