"""Putting the rows of earlier releases in the gate-wide listings, a part in each sweep.

A row keeps its body and its version, so no request loses a race to this. Until it is done,
whatever needs those listings reads each agent's instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from chalicelib.domain.identity.agents import Agent
from chalicelib.domain.ids import is_request_id
from chalicelib.domain.log.receipts import Receipt
from chalicelib.domain.requests.request import Request
from chalicelib.domain.text import MINUTE
from chalicelib.gate.core import catalog, records
from chalicelib.gate.core.catalog import Reindexing
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.ports import Change, Row, UnavailableError
from chalicelib.gate.core.records import EVENT_QUEUE, UnreadableError
from chalicelib.gate.core.state import Refiling
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.operate.chores import chunks, surviving

# By then no Lambda of the release before is running, and the indexes have all that it wrote.
_SETTLE_SECONDS = 2 * MINUTE
# A commit may hold 4 MB.
_AT_ONCE = 10
# One partition of an index takes 1,000 writes a second, and past that payments are throttled too.
_ROWS_A_SECOND = 300
# Every gate-wide listing reads them, in one round trip.
_MOST_UNPLACED = 100


def skip_if_empty(gate: Gate, tx: Transaction) -> None:
    """With no agent yet, a table has nothing from an earlier release."""
    new = tx.peek(records.REINDEXING) is None
    if new and not gate.store.list(replace(records.AGENTS, limit=1)).rows and has_index(gate):
        tx.put(records.REINDEXING, Reindexing(since=gate.now(), walked=True, done=True))
        if tx.peek(records.REFILING) is None:
            tx.put(records.REFILING, Refiling(done=True))


def has_index(gate: Gate) -> bool:
    """CloudFormation does not wait for a new index, which DynamoDB takes minutes to build."""
    try:
        gate.store.list(replace(catalog.REQUESTS, keys_only=True, limit=1))
    except UnavailableError as error:
        log.warning("the index %s cannot be read yet: %s", catalog.REQUESTS.index, error)
        return False
    return True


def reindex(gate: Gate) -> None:
    start = gate.read(records.REINDEXING)
    if start is None:
        gate.transact(partial(skip_if_empty, gate))
        reached = Reindexing(since=gate.now())
    elif _is_settling(gate, start) or (start.done and not start.unplaced):
        return
    elif start.done:
        reached = replace(start, unplaced=_place_mended(gate, start.unplaced))
    elif start.walked:
        # A sweep later, so that the indexes have caught up with the walk.
        reached = replace(start, done=has_index(gate))
    else:
        reached = start
        with surviving("reindexing"):
            for step in takewhile(lambda _: gate.time_left() > 0, _walk(gate, start)):
                reached = step
    gate.with_at_least(1).transact(partial(_save, start, reached))


def place_what_changed(gate: Gate, receipt: Receipt) -> None:
    """An earlier release drops a row's places whenever it writes it, even after the walk."""
    progress = gate.read(records.REINDEXING)
    if progress is None or _is_settling(gate, progress):
        return  # The walk is yet to come.
    subject, agent = receipt.link.subject, receipt.content.get("agent")
    if is_request_id(subject) or agent:
        ref = records.request(subject) if is_request_id(subject) else records.agent(str(agent))
        _place(gate, ref.kind, [*gate.store.read([ref.key]).values()])


def _is_settling(gate: Gate, progress: Reindexing) -> bool:
    """The release before may be in the middle of a payment, and cannot read a compressed row."""
    return not progress.done and gate.now() < progress.since + _SETTLE_SECONDS


def _walk(gate: Gate, at: Reindexing) -> Iterator[Reindexing]:
    """Yields how far it has got, after each commit."""
    for agent in gate.rows(replace(records.AGENTS, after=at.agent)):
        listing = replace(records.requests_of(agent.key.sort), after=at.after)
        for rows in chunks(gate.rows(listing), _AT_ONCE):
            unplaced = (*at.unplaced, *_place(gate, Request, rows))
            if len(unplaced) > _MOST_UNPLACED:
                log.error("reindexing has stopped: too many requests cannot be read")
                return
            at = replace(at, after=rows[-1].key.partition, unplaced=unplaced)
            yield at
        for events in chunks(gate.rows(records.outbox_of(EVENT_QUEUE + agent.key.sort)), _AT_ONCE):
            _place(gate, OutboxItem, events)
        _place(gate, Agent, [agent])
        yield (at := replace(at, agent=agent.key.sort, after=None))
    yield replace(at, walked=True)


def _place_mended(gate: Gate, unplaced: Sequence[str]) -> tuple[str, ...]:
    """Returns those that still cannot be read. The walk has logged them."""
    rows = gate.store.read([records.request(name).key for name in dict.fromkeys(unplaced)])
    left = []
    for row in rows.values():
        try:
            records.decode(Request, row)
        except UnreadableError:
            left.append(row.key.partition)
        else:
            left += _place(gate, Request, [row])
    return tuple(sorted(left))


def _place(gate: Gate, kind: type, rows: Sequence[Row]) -> list[str]:
    """Returns the ids of the requests that it could not read."""
    while True:
        changes, unreadable = [], []
        for row in rows:
            try:
                places = records.places(records.decode(kind, row))
                changes.append(Change(row.key, row.version, replace(row, places=places)))
            except UnreadableError as error:
                log.error("%s", error)
                unreadable += [row.key.partition] if kind is Request else []
        gate.clock.sleep(len(changes) / _ROWS_A_SECOND)
        if not changes or gate.store.commit(changes):
            return unreadable
        if gate.time_left() <= 0:
            raise UnavailableError("The gate's table is busy.")
        rows = list(gate.store.read([row.key for row in rows]).values())


def _save(start: Reindexing | None, reached: Reindexing, tx: Transaction) -> None:
    """Of two sweepers, the first to finish is believed. The other has only repeated it."""
    if tx.get(records.REINDEXING) == start != reached:
        tx.put(records.REINDEXING, reached)
