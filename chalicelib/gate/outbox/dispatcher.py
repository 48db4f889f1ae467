"""Delivering the outbox, at least once: claim an item, send it, then delete it or try it later.

Several workers may be handed the same item. Only the one whose claim commits sends it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import AgentEvent, Content, OutboxItem
from chalicelib.gate.core.pending_work import peek_readable, surviving
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.outbox import enqueue_for_webhook


@dataclass(frozen=True, slots=True)
class Remaining:
    """The part of an item that a send did not deliver."""

    content: Content
    # True if the send failed, so the next try backs off. False if time ran out.
    failed: bool = True


# What a channel supplies. For each item it returns what is left, or None if it is done with.
Send: TypeAlias = Callable[[Gate, Sequence[OutboxItem]], Sequence[Remaining | None]]


def dispatch(gate: Gate, send: Send, items: Sequence[OutboxItem]) -> None:
    due = [item for item in items if item.due_at <= gate.now()]
    if not due or gate.time_left() <= 0:
        return
    # A claimed item falls due again when the lease lapses, in case this worker dies.
    until, claim = gate.now() + gate.timing.lease_seconds, gate.nonce()
    mine = gate.transact(partial(_claim, due, until, claim))
    if not mine:
        return
    try:
        left = send(gate, mine)
    except UnavailableError as error:
        log.error("%s and %d more stay pending: %s", mine[0].subject, len(mine) - 1, error)
        left = [Remaining(item.content) for item in mine]
    gate.with_at_least(1).transact(partial(_finish, gate, mine, left))


def one_at_a_time(
    gate: Gate, send: Callable[[Gate, OutboxItem], Remaining | None], items: Iterable[OutboxItem]
) -> None:
    """For slow sends, so that a worker who dies has claimed only one."""
    for item in items:
        with surviving(item.subject):
            dispatch(gate, lambda gate, mine: [send(gate, mine[0])], [item])


def delete_early(gate: Gate, mine: OutboxItem) -> bool:
    """For a send that must not be repeated. False if another worker has taken the item over."""

    def work(tx: Transaction) -> bool:
        if tx.peek(_ref(mine)) == mine:
            tx.put(_ref(mine), None)
        return tx.peek(_ref(mine)) is None

    return gate.transact(work)


def _claim(
    items: Sequence[OutboxItem], until: int, claim: str, tx: Transaction
) -> list[OutboxItem]:
    stored, mine = _stored(tx, items), []
    for item in items:
        claimed = replace(item, due_at=until, claim=claim)
        if stored.get(_ref(item)) == item:
            tx.put(_ref(item), claimed)
            mine.append(claimed)
        elif stored.get(_ref(item)) == claimed:
            # This worker's own commit, which it was not told had succeeded.
            mine.append(claimed)
    return mine


def _finish(
    gate: Gate, mine: Sequence[OutboxItem], left: Sequence[Remaining | None], tx: Transaction
) -> None:
    stored, now = _stored(tx, mine), gate.now()
    for sent, rest in zip(mine, left, strict=True):
        item = stored.get(ref := _ref(sent))
        if item is None or item.claim != sent.claim:
            continue
        tx.put(ref, None)
        # Its text was erased meanwhile, or more was added to it.
        changed = item.content != sent.content
        if rest is None and not changed:
            continue
        content = item.content if changed or rest is None else rest.content
        item = replace(item, content=content, due_at=now, claim=None)
        if rest and rest.failed:
            wait = gate.timing.backoff_seconds(item.failures)
            item = replace(item, due_at=now + wait, failures=item.failures + 1)
        if isinstance(item.content, AgentEvent):
            enqueue_for_webhook(tx, item)
        else:
            tx.put(ref, item)


def _stored(tx: Transaction, items: Sequence[OutboxItem]) -> dict[Ref[OutboxItem], OutboxItem]:
    return {_ref(item): item for item in peek_readable(tx, map(_ref, items))}


def _ref(item: OutboxItem) -> Ref[OutboxItem]:
    return records.outbox_item(item.subject, item.name)
