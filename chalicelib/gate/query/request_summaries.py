"""Reading requests' summaries, without their rows."""

from collections.abc import Iterator

from chalicelib.domain.requests.request import Request
from chalicelib.gate.core import catalog, records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.migrated import require_migrated
from chalicelib.gate.core.ports import FULL_PAGE, Listing
from chalicelib.gate.core.request_summaries import RequestSummary
from chalicelib.gate.query.entries import entries


def summaries(gate: Gate, listing: Listing, page: int = FULL_PAGE) -> Iterator[RequestSummary]:
    # These have no summary. Reading them has a page name them, and stops anything else.
    gate.all_of(Request, map(records.request, require_migrated(gate).unreadable))
    return map(records.summary_in, entries(gate, listing, page))


def hold_summaries(gate: Gate) -> list[RequestSummary]:
    """Oldest first, the overdue too."""
    return list(summaries(gate, catalog.HELD))


def unfinished(gate: Gate) -> list[RequestSummary]:
    """Oldest first."""
    return list(summaries(gate, catalog.UNFINISHED))
