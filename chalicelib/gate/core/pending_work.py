"""Going through pending work. A bad row is logged, which rings an alarm, and is passed over."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from typing import TypeVar

from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.ports import Listing, Row
from chalicelib.gate.core.records import Ref, UnreadableError
from chalicelib.gate.core.transaction import Transaction

T = TypeVar("T")


@contextmanager
def unless_unreadable() -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        log.error("%s", error)


def readable(kind: type[T], rows: Iterable[Row]) -> Iterator[T]:
    for row in rows:
        with unless_unreadable():
            yield records.decode(kind, row)


def peek_readable(tx: Transaction, refs: Iterable[Ref[T]]) -> list[T]:
    """Those that exist and can be read, in one round trip."""
    tx.load(*(wanted := list(refs)))
    found: list[T] = []
    for ref in wanted:
        with unless_unreadable():
            found += tx.peek_all([ref])
    return found


def pending(gate: Gate, kind: type[T], listing: Listing) -> Iterator[T]:
    return readable(kind, takewhile(lambda _: gate.time_left() > 0, gate.rows(listing)))


def chunks(items: Iterable[T], size: int) -> Iterator[Sequence[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@contextmanager
def surviving(what: str) -> Iterator[None]:
    """Log any error and carry on, so that one job cannot stop the others."""
    try:
        yield
    except Exception:
        log.exception("pending work failed on %s, and the rest goes on", what)
