"""One attempt at owed items. They are claimed first, so that of several workers one makes it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.loose_ends import OwedEvent
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.core.transaction import Transaction

Attempted = TypeVar("Attempted", OutboxItem, OwedEvent)


def attempt(
    gate: Gate,
    items: Sequence[OutboxItem],
    send: Callable[[Sequence[OutboxItem]], Sequence[bool]],
) -> None:
    """`send` says of each whether it is done with. The others are tried again later."""
    due = [item for item in items if item.due_at <= gate.now()]
    if not due or gate.time_left() <= 0:
        return
    mine = _swap_all(gate, [(item, claimed(gate, item)) for item in due])
    if not mine:
        return
    try:
        done = send(mine)
    except UnavailableError as error:
        log.error("%s and %d more stay owed: %s", mine[0].subject, len(mine) - 1, error)
        done = [False] * len(mine)
    left = [None if gone else put_off(gate, item) for item, gone in zip(mine, done, strict=True)]
    _swap_all(gate.with_at_least(1), list(zip(mine, left, strict=True)))


def claimed(gate: Gate, item: OutboxItem) -> OutboxItem:
    """It falls due again when the lease lapses, in case this worker dies."""
    return replace(item, due_at=gate.now() + gate.timing.lease_seconds, claim=gate.nonce())


def put_off(gate: Gate, item: Attempted) -> Attempted:
    due_at = gate.now() + gate.timing.backoff_seconds(item.failures)
    return replace(item, due_at=due_at, failures=item.failures + 1, claim=None)


def swap(tx: Transaction, old: OutboxItem, new: OutboxItem | None) -> bool:
    """Whether the item is now `new`. Someone else's change to it is left alone."""
    ref = records.outbox_item(old.subject, old.name)
    if tx.peek(ref) == old:
        tx.put(ref, new)
    return tx.peek(ref) == new


def _swap_all(
    gate: Gate, pairs: Sequence[tuple[OutboxItem, OutboxItem | None]]
) -> list[OutboxItem]:
    def work(tx: Transaction) -> list[OutboxItem]:
        tx.load(*(records.outbox_item(old.subject, old.name) for old, _ in pairs))
        return [new for old, new in pairs if swap(tx, old, new) and new]

    return gate.transact(work)
