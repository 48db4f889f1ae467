"""Every agent's open requests in brief, read from the keys of the queues that they wait in."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import TypeVar

from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import catalog, records
from chalicelib.gate.core.briefs import HoldBrief, SendBrief
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Entry
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.query.entries import brief_in, entries

B = TypeVar("B", HoldBrief, SendBrief)


def hold_briefs(gate: Gate) -> list[HoldBrief]:
    """Oldest first, the overdue too."""
    return _briefs(gate, HoldBrief, entries(gate, WorkQueue.HOLDS.due_by(None)))


def holds_due_first(gate: Gate, most: int) -> tuple[list[HoldBrief], bool]:
    """`hold_briefs` for so many at most, and whether that is all of them."""
    listed = list(islice(entries(gate, WorkQueue.HOLDS.due_by(None)), most + 1))
    return _briefs(gate, HoldBrief, listed[:most]), len(listed) <= most


def send_briefs(gate: Gate) -> list[SendBrief]:
    """Oldest first."""
    queues = WorkQueue.SENDS.due_by(None), catalog.LEFT_TO_PEOPLE
    return _briefs(gate, SendBrief, chain.from_iterable(entries(gate, each) for each in queues))


def _briefs(gate: Gate, kind: type[B], listed: Iterable[Entry]) -> list[B]:
    """A request whose entry another release wrote is read instead."""
    briefs: dict[str, B] = {}
    others = []
    for entry in listed:
        name = entry.key.partition
        try:
            briefs[name] = kind.parse(name, brief_in(entry))
        except ValueError:
            others.append(name)
    for request in gate.all_of(Request, map(records.request, others)):
        if (request.status is Status.HELD) == (kind is HoldBrief):
            briefs[request.id] = kind.of(request)
    return [briefs[name] for name in sorted(briefs)]
