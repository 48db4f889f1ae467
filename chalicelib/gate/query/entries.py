"""Reading keys and summaries from indexes without their rows, thousands to a round trip."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from chalicelib.domain.requests.request import Request
from chalicelib.gate.core import catalog, records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.migrated import require_migrated
from chalicelib.gate.core.ports import FULL_PAGE, Entry, Listing
from chalicelib.gate.core.request_summaries import RequestSummary


def entries(gate: Gate, listing: Listing, page: int = FULL_PAGE) -> Iterator[Entry]:
    listing = replace(listing, keys_only=True, limit=page)
    while True:
        found = gate.store.list(listing)
        yield from found.entries
        if found.more is None:
            return
        listing = replace(listing, after=found.more)


def ids_in(gate: Gate, listing: Listing, page: int) -> Iterator[str]:
    return (entry.key.partition for entry in entries(gate, listing, page))


def in_pages(gate: Gate, ids: Iterable[str], page: int) -> Iterator[Request]:
    """The requests that have these ids, read no further than is wanted."""
    remaining = iter(ids)
    while some := list(islice(remaining, page)):
        yield from gate.all_of(Request, map(records.request, some))


def beyond(listing: Listing, after: str | None, *, oldest_first: bool) -> Listing:
    """A listing in the order of ids, continued after this one."""
    return replace(listing, after=after, descending=not oldest_first)


def summaries(gate: Gate, listing: Listing, page: int = FULL_PAGE) -> Iterator[RequestSummary]:
    require_migrated(gate)
    return map(records.summary_in, entries(gate, listing, page))


def hold_summaries(gate: Gate) -> list[RequestSummary]:
    """Every hold, oldest first, including those that are overdue."""
    return list(summaries(gate, catalog.HELD))


def unfinished(gate: Gate) -> list[RequestSummary]:
    """Requests that the sweeper or a person has yet to finish, oldest first."""
    return list(summaries(gate, catalog.UNFINISHED))
