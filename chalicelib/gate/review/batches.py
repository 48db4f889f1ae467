"""Deciding many holds at once. Each is checked again, as if it had been opened by itself.

The list is stored before any of it is decided. The reviewer's page works through it a few seconds
at a time, and workers and the sweeper do too, so it survives a timeout and a closed tab.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from chalicelib.domain.errors import InvalidInputError, NotFoundError
from chalicelib.domain.ids import is_request_id
from chalicelib.domain.log.receipts import GATE, Actor
from chalicelib.domain.requests.batches import MAX_ITEMS, Batch, Item
from chalicelib.domain.requests.request import check_note
from chalicelib.domain.text import DAY, HOUR
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.pending_work import readable
from chalicelib.gate.core.permission import check_may_act
from chalicelib.gate.core.ports import NoWorkers, PendingWork
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.review.decide import DecisionForm
from chalicelib.gate.review.waves import next_wave
from chalicelib.gate.stripe.pace import LIST_CALLS_A_SECOND, paced_turn, while_a_wave_fits

# With less time than this, a wave could cut its own sends short.
_SECONDS_TO_FINISH = 7

_KEPT_SECONDS = 7 * DAY


def start_batch(gate: Gate, batch_id: str, items: Sequence[Item], form: DecisionForm) -> None:
    """Store a list of decisions. Its id comes from the page, so a form sent twice makes one."""
    check_note(form.note)
    if form.amount:
        raise InvalidInputError("A list is approved in full. To approve less, open the request.")
    listed = 0 < len(items) <= MAX_ITEMS and all(is_request_id(item.request) for item in items)
    if not (listed and _is_batch_id(batch_id)):
        raise InvalidInputError("The list did not arrive whole. Open it again from the queue.")
    batch = Batch(
        id=batch_id,
        reviewer=form.reviewer,
        method=form.method,
        choice=form.choice,
        note=form.note,
        created=gate.now(),
        items=tuple(dict.fromkeys(items)),
        due_at=gate.now(),
    )

    def work(tx: Transaction) -> None:
        check_may_act(tx, form.actor)
        if tx.get(records.batch(batch_id)) is None:
            tx.put(records.batch(batch_id), batch)

    gate.transact(work)


def read_batch(gate: Gate, batch_id: str) -> Batch | None:
    return gate.read(records.batch(batch_id)) if _is_batch_id(batch_id) else None


def find_batch(gate: Gate, batch_id: str) -> Batch:
    batch = read_batch(gate, batch_id)
    if batch is None:
        raise NotFoundError("There is no such list. One is kept for a week after it ends.")
    return batch


def running_batches(gate: Gate) -> list[Batch]:
    rows = gate.rows(WorkQueue.BATCHES.due_by(gate.now() + HOUR))
    return [batch for batch in readable(Batch, rows) if not batch.over]


def stop_batch(gate: Gate, batch_id: str, why: str, by: Actor = GATE) -> None:
    check_may_act(gate.begin(), by)
    _update(gate, batch_id, lambda batch: batch if batch.over else replace(batch, stopped=why))


def work_on(gate: Gate, batch_id: str, seconds: float = math.inf) -> None:
    """Carry out a list. One worker at a time does so, for all lists, to keep to Stripe's pace."""
    # Another sweep may just have forgotten it.
    if (batch := read_batch(gate, batch_id)) is None or batch.due_at > gate.now():
        return
    if batch.over:
        gate.transact(lambda tx: _forget(tx, batch_id))
        return
    gate = gate.within(min(gate.time_left(), gate.timing.budget_seconds))
    until = gate.clock.now() + seconds
    if gate.time_left() > _SECONDS_TO_FINISH:
        with paced_turn(gate, records.BATCH_TURN, LIST_CALLS_A_SECOND) as paced:
            if paced is None:
                return
            batch = _work_until(paced, find_batch(gate, batch_id), until)
    # Only now, or the next worker would find the turn taken and leave.
    if batch.due_at <= gate.now():
        gate.workers.wake([PendingWork(WorkQueue.BATCHES, records.batch(batch_id).key)])


def _work_until(gate: Gate, batch: Batch, until: float) -> Batch:
    for _ in while_a_wave_fits(gate, _SECONDS_TO_FINISH):
        if batch.over or batch.due_at > gate.now() or gate.clock.now() >= until:
            break
        batch = _saved(replace(gate, workers=NoWorkers()), next_wave(gate, batch))
    return batch


def _saved(gate: Gate, progress: Batch) -> Batch:
    """Whatever a crash makes a list repeat is already decided, and is passed over."""

    def merge(stored: Batch) -> Batch:
        furthest = progress if progress.done >= stored.done else stored
        return replace(furthest, stopped=stored.stopped or progress.stopped)

    return _update(gate, progress.id, merge)


def _update(gate: Gate, batch_id: str, change: Callable[[Batch], Batch]) -> Batch:
    def work(tx: Transaction) -> Batch:
        batch = change(tx.require(records.batch(batch_id)))
        if batch.over:
            batch = replace(batch, due_at=gate.now() + _KEPT_SECONDS)
        tx.put(records.batch(batch_id), batch)
        return batch

    return gate.with_at_least(1).transact(work)


def _forget(tx: Transaction, batch_id: str) -> None:
    if tx.get(records.batch(batch_id)):
        tx.put(records.batch(batch_id), None)


def _is_batch_id(text: str) -> bool:
    return re.fullmatch("gb_[0-9a-z]{26}", text) is not None
