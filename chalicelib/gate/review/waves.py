"""Working through a list a few holds at a time, with the decisions that one at a time would give.

Stripe is read for a wave's holds side by side. They are then decided one by one, in order, and
those that go ahead are sent side by side. No two of a wave share a party.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from chalicelib.domain.requests.batches import Batch, Item, Setback
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.requests.senders import Delay
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.permission import is_stopped
from chalicelib.gate.core.ports import Key
from chalicelib.gate.core.records import UnreadableError
from chalicelib.gate.journal.ledgers import ledger_of
from chalicelib.gate.review.decide import (
    Decided,
    DecisionForm,
    Reading,
    Result,
    carry_out,
    decide,
    read_for,
)
from chalicelib.gate.stripe.pace import LIST_CALLS_A_SECOND

WIDEST = LIST_CALLS_A_SECOND
# Money back other than a refund takes five reads or more, and most have a price that can move.
_WIDEST_IF_SLOW = 3

# What was read ahead is not decided on after this long. It is read again.
_FRESH_SECONDS = 4

_TRIES_AT_STRIPE = 3

_SETBACKS = {
    Result.SNAPSHOT_CHANGED: Setback.CHANGED,
    Result.NEEDS_MORE_APPROVALS: Setback.NEEDS_MORE_APPROVALS,
    Result.NOT_PERMITTED: Setback.NOT_PERMITTED,
    Result.OBSTACLE: Setback.OBSTACLE,
    Result.STRIPE_UNREACHABLE: Setback.STRIPE_UNREACHABLE,
}


def next_wave(gate: Gate, batch: Batch) -> Batch:
    """The holds to decide together next. A wave is one hold at first, and after each pause."""
    holds = _apart(gate, batch.items[batch.done : batch.done + batch.width])
    wave = _Wave(gate, batch)
    try:
        wave.decide_all(holds)
    except Exception:
        # Those that were approved have their leases, and would otherwise become unknown.
        wave.send()
        raise
    wave.send()
    passed = wave.batch.done - batch.done
    width = min(2 * batch.width, WIDEST) if passed == len(holds) else max(passed, 1)
    return replace(wave.batch, width=width if wave.batch.due_at == batch.due_at else 1)


def _apart(gate: Gate, items: Sequence[Item]) -> list[Request | None]:
    """The leading holds that do not depend on how an earlier one of them ends."""
    tx, refs = gate.begin(), [records.request(item.request) for item in items]
    tx.load(*refs)
    holds: list[Request | None] = []
    touched: set[Key] = set()
    for ref in refs:
        hold = None
        with suppress(UnreadableError):
            hold = tx.peek(ref)
        own = _touched_by(hold) if hold else set()
        slow = hold and hold.action.returns_money and not hold.action.on_charge
        if own & touched or (slow and len(holds) >= _WIDEST_IF_SLOW):
            break
        holds.append(hold)
        touched |= own
    return holds


def _touched_by(hold: Request) -> set[Key]:
    customer = hold.movement.customer
    own = {ledger_of(hold).key}
    return own | {records.customer_ledger(customer).key} if customer else own


class _Wave:
    def __init__(self, gate: Gate, batch: Batch) -> None:
        self.batch = batch
        self._gate = gate
        self._listed = frozenset(item.request for item in batch.items)
        # By their places in the list.
        self._unsent: dict[int, Decided] = {}

    def decide_all(self, holds: Sequence[Request | None]) -> None:
        gate, ahead = self._gate, len(holds) > 1
        fresh = gate.within(min(gate.time_left(), _FRESH_SECONDS)) if ahead else gate
        items = self.batch.items[self.batch.done :]
        reads = [partial(self._read, fresh, *each) for each in zip(holds, items, strict=False)]
        for reading in gate.results_of(reads):
            # It is tried again at the head of a wave, and in the end by itself, with all the time.
            if ahead and (reading is Result.STRIPE_UNREACHABLE or fresh.time_left() <= 0):
                return
            place = self.batch.done
            try:
                self.batch = self._advanced(reading)
            except UnreadableError as error:
                log.error("%s", error)
                self.batch = _past(self.batch, Setback.OBSTACLE)
            if self.batch.done == place or self.batch.due_at > gate.now():
                return

    def send(self) -> None:
        gate = self._gate
        sends = [partial(carry_out, gate, decided) for decided in self._unsent.values()]
        for place, sent in zip(self._unsent, gate.results_of(sends), strict=True):
            if sent.request.delay is Delay.KEY_REFUSED:
                self.batch = _paused(gate, replace(self.batch, done=place))
                return
            if sent.request.status.in_flight:
                self.batch = _put_off(gate, self.batch)

    def _read(self, gate: Gate, hold: Request | None, item: Item) -> Reading | Result:
        try:
            return read_for(gate, hold, self._form(item)) if hold else Result.OBSTACLE
        except UnreadableError:
            return Result.OBSTACLE

    def _advanced(self, reading: Reading | Result) -> Batch:
        """The batch after one attempt at its next item."""
        gate, batch = self._gate, self.batch
        item, tx = batch.items[batch.done], gate.begin()
        stored, reviewer = records.batch(batch.id), records.reviewer(batch.reviewer.id)
        tx.load(stored, reviewer, records.request(item.request), records.FREEZE)
        if stopped := tx.require(stored).stopped:
            return replace(batch, stopped=stopped)
        if not ((who := tx.peek(reviewer)) and who.decides and batch.reviewer.is_still(who)):
            return replace(batch, stopped=f"{batch.reviewer.email} is no longer a reviewer.")
        request = tx.peek(records.request(item.request))
        if request and request.delay is Delay.KEY_REFUSED:
            return _paused(gate, batch)
        if request is None or request.status is not Status.HELD:
            return _past(batch, None)
        approving = batch.choice is Choice.APPROVE
        if approving and not request.stands_alone:
            return _past(batch, Setback.CHANGED)
        # Whoever froze payments would not expect the rest to go out when the freeze is lifted.
        if approving and is_stopped(tx, tx.require(records.agent(request.agent))):
            return replace(batch, stopped="Payments were frozen.")
        return self._decide(request, self._form(item), reading)

    def _decide(self, hold: Request, form: DecisionForm, reading: Reading | Result) -> Batch:
        gate, batch = self._gate, self.batch
        # A send that fails frees its budget. So no hold is stopped on the strength of one unsent.
        unsure = any(each.reviewed.request.budgets for each in self._unsent.values())
        decided = decide(gate, hold, form, reading, only_to_send=unsure)
        if decided.to_send:
            self._unsent[batch.done] = decided
            return _past(batch, None)
        if unsure:
            return batch
        result = carry_out(gate, decided).result
        if result is Result.KEY_REFUSED:
            return _paused(gate, batch)
        if result is Result.STRIPE_UNREACHABLE:
            batch = _put_off(gate, batch)
            if batch.failures + 1 < _TRIES_AT_STRIPE:
                return replace(batch, failures=batch.failures + 1)
        return _past(batch, _SETBACKS.get(result))

    def _form(self, item: Item) -> DecisionForm:
        return DecisionForm(
            reviewer=self.batch.reviewer,
            method=self.batch.method,
            choice=self.batch.choice,
            seen=item.seen,
            note=self.batch.note,
            alongside=self._listed,
        )


def _put_off(gate: Gate, batch: Batch) -> Batch:
    """Pause the list, since Stripe is slow, down or rate limiting."""
    return replace(batch, due_at=gate.now() + gate.timing.lease_seconds)


def _paused(gate: Gate, batch: Batch) -> Batch:
    return replace(_put_off(gate, batch), paused=True)


def _past(batch: Batch, setback: Setback | None) -> Batch:
    left = {batch.items[batch.done].request: setback} if setback else {}
    return replace(
        batch, done=batch.done + 1, setbacks=batch.setbacks | left, failures=0, paused=False
    )
