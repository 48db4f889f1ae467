"""Bringing the table of an earlier release up to date. It can be cut off anywhere, and goes on.

1. Rewrite the agents. An earlier release cannot read them, so from then on it pays nothing.
2. Convert what that release had yet to seal or publish.
3. Rewrite each request, which puts it in the lists, and file the recent ones in ledgers.

Until the end, whatever needs the lists or the ledgers is refused: see `require_migrated`.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from chalicelib.domain.ids import is_request_id
from chalicelib.domain.log.receipts import Receipt, ReceiptLink
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.windows.periods import LEDGER_SECONDS, LONGEST_HOLD_SECONDS, REOPENED_SECONDS
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.migrated import has_agents
from chalicelib.gate.core.pending_work import chunks, peek_readable, unless_unreadable
from chalicelib.gate.core.ports import (
    FULL_PAGE,
    MAX_CHANGES,
    Index,
    Key,
    Listing,
    PendingWork,
    Row,
)
from chalicelib.gate.core.records import DamagedError, Ref, UnreadableError, WorkQueue
from chalicelib.gate.core.state import Migration
from chalicelib.gate.core.timing import CLOCK_SLACK_SECONDS
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal import ledgers
from chalicelib.gate.journal.changes import mark_unsealed
from chalicelib.gate.journal.outbox import enqueue_push, event_push
from chalicelib.gate.present.api_objects import request_object
from chalicelib.gate.query.entries import ids_in
from chalicelib.gate.query.requests import read_receipts
from chalicelib.gate.query.stories import blocks_since

# Queues of the DUE index: 0.1.0's for receipts, and 0.2.0's two for its `loose` rows.
_EARLIER_QUEUES = ("unsealed", "loose", "events")
# A hold, and then its open window, keep the payment that it repeated in reach.
_RECENT_SECONDS = LEDGER_SECONDS + LONGEST_HOLD_SECONDS + REOPENED_SECONDS
# A commit may hold 4 MB, and a row 400 KB.
_AT_ONCE = 10


def migrate(gate: Gate) -> None:
    """Until it is done, or time runs out and a worker is woken to go on."""
    progress = gate.read(records.MIGRATION)
    if progress is None and has_agents(gate):
        progress = _shut_out_earlier_releases(gate)
    # Even afterwards, since an operator's older command can still leave a receipt.
    for queue in _EARLIER_QUEUES:
        for row in takewhile(lambda _: gate.time_left() > 0, gate.rows(Listing(queue, Index.DUE))):
            with unless_unreadable():
                gate.transact(partial(_convert_unsealed, gate, row.key))
    if progress and progress.done:
        for request_id in progress.unreadable:
            gate.transact(partial(_try_again, gate, request_id))
    elif progress:
        _rewrite_requests(gate, progress)


def _shut_out_earlier_releases(gate: Gate) -> Migration:
    def rewrite(names: Sequence[str], tx: Transaction) -> None:
        for agent in peek_readable(tx, map(records.agent, names)):
            tx.put(records.agent(agent.name), agent)

    def begin(tx: Transaction) -> Migration:
        tx.put(records.MIGRATION, progress := tx.get(records.MIGRATION) or Migration())
        return progress

    earlier = (row.key.sort for row in gate.rows(records.AGENTS) if row.format == 1)
    for names in chunks(earlier, MAX_CHANGES):
        gate.transact(partial(rewrite, names))
    # For the indexes to show the last that they wrote.
    gate.clock.sleep(gate.timing.index_lag_seconds)
    return gate.transact(begin)


def _rewrite_requests(gate: Gate, progress: Migration) -> None:
    for ids, reached in _steps(gate, progress):
        if gate.time_left() <= 0:
            gate.workers.wake([PendingWork(WorkQueue.MIGRATION, records.MIGRATION.key)])
            return
        work = partial(_take_step, gate, ids, progress, reached)
        if (moved := gate.with_at_least(1).transact(work)) is None:
            return
        progress = moved


def _steps(gate: Gate, start: Migration) -> Iterator[tuple[Sequence[str], Migration]]:
    """The requests of each commit, and where the migration stands after it."""
    last, after = start.agent, start.after
    for agent in gate.rows(replace(records.AGENTS, after=last)):
        # Newest first, so that a hold is in its ledger before the payments that it keeps there.
        listing = replace(records.requests_of(agent.key.sort), after=after, descending=True)
        for ids in chunks(ids_in(gate, listing, FULL_PAGE), _AT_ONCE):
            yield ids, Migration(agent=last, after=ids[-1])
        last, after = agent.key.sort, None
        yield (), Migration(agent=last)
    gate.clock.sleep(gate.timing.index_lag_seconds)
    yield (), Migration(agent=last, done=True)


def _take_step(
    gate: Gate, ids: Sequence[str], start: Migration, reached: Migration, tx: Transaction
) -> Migration | None:
    """None if another worker is ahead. The cursor commits with the rows, so none is filed twice."""
    tx.load(records.MIGRATION, *map(records.request, ids))
    stored = tx.require(records.MIGRATION)
    if stored != start:
        return stored if replace(stored, requests=0, unreadable=()) == reached else None
    unreadable = (*start.unreadable, *_rewrite(gate, tx, ids))
    reached = replace(reached, requests=start.requests + len(ids), unreadable=unreadable)
    tx.put(records.MIGRATION, reached)
    return reached


def _try_again(gate: Gate, request_id: str, tx: Transaction) -> None:
    progress = tx.require(records.MIGRATION)
    with suppress(UnreadableError):
        tx.peek(records.request(request_id))
        if request_id in progress.unreadable:
            _rewrite(gate, tx, [request_id])
            left = tuple(each for each in progress.unreadable if each != request_id)
            tx.put(records.MIGRATION, replace(progress, unreadable=left))


def _rewrite(gate: Gate, tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Returns the ids of those that cannot be read."""
    requests, now = peek_readable(tx, map(records.request, ids)), gate.now()
    recent = [r for r in requests if r.status.unsettled or r.created > now - _RECENT_SECONDS]
    owners = (ref for request in recent for ref in ledgers.owners(request.movement))
    tx.load(*map(ledgers.ledger_of, recent), *owners)
    for request in requests:
        tx.put(records.request(request.id), request)
    for request in recent:
        with unless_unreadable():
            _file(tx, request, now)
    return sorted({*ids} - {request.id for request in requests})


def _file(tx: Transaction, request: Request, now: int) -> None:
    if request.status.unpaid and not request.result:
        was = Status.HELD if request.hold else None
        ledgers.keep_window_open(tx, request, was, request.changed_at)
    if request.hold or request.status is not Status.DENIED:
        ledgers.file(tx, request, now)
        ledgers.note_owners(tx, request.movement)
        ledgers.mark_reviewed(tx, request, until=request.changed_at)


def _convert_unsealed(gate: Gate, key: Key, tx: Transaction) -> None:
    """The key is that of a receipt of 0.1.0, or of the `loose` row of 0.2.0."""
    if (row := tx.row(key)) is None:
        return
    events: list[dict[str, Any]] = []
    if key.sort == "loose":
        receipts, events = _named_by_loose_row(gate, row)
        tx.put(Ref(object, key), None)
    else:
        receipts = [records.decode(Receipt, row)]
        # It named its block once it was sealed.
        if row.format > 1 or "block" in json.loads(row.body):
            return
        tx.put(Ref(Receipt, key), receipts[0])
    for receipt in receipts:
        mark_unsealed(tx, receipt)
        # An older command can still add an agent.
        name = receipt.content.get("agent") if receipt.event.startswith("agent.") else None
        if name and (agent := tx.get(records.agent(str(name)))):
            tx.put(records.agent(agent.name), agent)
    for request in peek_readable(tx, [records.request(key.partition)] if events else []):
        for event in events:
            # It kept only the fields of the request that had changed since.
            sequence, at = event["sequence"], event["created"]
            shown = request_object(request, at) | event.get("was", {})
            # This release may have changed the request since.
            if receipt_then := tx.peek(records.receipt(request.id, sequence)):
                shown |= {name: receipt_then.content[name] for name in ("status", "decision")}
            enqueue_push(tx, event_push(shown, sequence, at), sequence, at)


def _named_by_loose_row(gate: Gate, row: Row) -> tuple[list[Receipt], list[dict[str, Any]]]:
    """Unsealed receipts, and pending events. If it is damaged, the log says which are unsealed."""
    receipts = read_receipts(gate, row.key.partition)
    with suppress(ValueError, LookupError, TypeError):
        if not (loose := json.loads(row.body)).get("incomplete"):
            # With the hashes that it recorded, so that sealing still notices an altered receipt.
            links = {link["sequence"]: ReceiptLink(**link) for link in loose["unsealed"]}
            unsealed = (r for r in receipts if r.link.sequence in links)
            return [replace(r, link=links[r.link.sequence]) for r in unsealed], loose["events"]
    if not receipts:
        raise DamagedError(f"{row.key} cannot be read, and its receipts are missing.")
    sealed: set[ReceiptLink] = set()
    for blocks in blocks_since(gate, receipts[0].created - CLOCK_SLACK_SECONDS):
        if not all(blocks):
            raise DamagedError(f"The log cannot be searched for {row.key.partition}.")
        sealed.update(link for block in blocks if block for link in block.receipts)
    last = {"sequence": receipts[-1].link.sequence, "created": receipts[-1].created}
    return [r for r in receipts if r.link not in sealed], [last] * is_request_id(row.key.partition)
