"""Sealing new receipts into the one log, and reading the log out."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from heapq import merge
from itertools import pairwise

from chalicelib.domain.documents import JsonObject, digest
from chalicelib.domain.log.blocks import Checkpoint, log_header
from chalicelib.domain.log.receipts import Receipt, ReceiptLink
from chalicelib.domain.log.signing import Signer
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.pending_work import surviving
from chalicelib.gate.core.ports import MAX_CHANGES, Push
from chalicelib.gate.core.records import UnreadableError, WorkQueue
from chalicelib.gate.core.transaction import Transaction

# Each receipt's mark is deleted. The block, the head and its checkpoint take the rest of a commit.
_RECEIPTS_PER_BLOCK = MAX_CHANGES - 3
# A mark that cannot be read still says, by its key, which receipt is unsealed.
_DAMAGED = ReceiptLink("", 0, "")


def seal_receipts(gate: Gate) -> None:
    """Add unsealed receipts to the log while there is time. Two sealers may safely race."""
    listing = replace(WorkQueue.UNSEALED.due_by(None), keys_only=True, limit=_RECEIPTS_PER_BLOCK)
    while gate.time_left() > 0:
        page = gate.store.list(listing)
        # Each subject's newest. Those before it are read by key, since the index may lack them.
        marks = ((e.key.partition, e.key.sort.partition("/")[2]) for e in sorted(page.entries))
        newest = {subject: int(number) for subject, number in marks if number.isdigit()}
        with surviving("a block"):
            more = bool(newest)
            while more:
                more = gate.transact(partial(_seal_block, gate, newest))
        if page.more is None:
            return
        listing = replace(listing, after=page.more)


def export(gate: Gate, head: Checkpoint | None) -> Iterator[JsonObject]:
    """The log up to `head`, a line at a time. A missing row is left for `verify` to report."""
    blocks = head.block if head else 0
    yield log_header(blocks)
    for number in range(1, blocks + 1):
        if block := gate.read(records.block(number)):
            yield block.as_json()
            refs = [records.receipt(link.subject, link.sequence) for link in block.receipts]
            yield from (receipt.as_json() for receipt in gate.begin().peek_all(refs))


def _seal_block(gate: Gate, newest: Mapping[str, int], tx: Transaction) -> bool:
    """Seal one block. Returns whether some receipts were left for another."""
    numbered = [(subject, n) for subject, last in newest.items() for n in range(1, last + 1)]
    rows = (ref(*each) for each in numbered for ref in (records.receipt, records.unsealed))
    tx.load(records.LOG_HEAD, records.CHECKPOINT_PUSH, *rows)
    chains = (_sealable(tx, subject, last) for subject, last in newest.items())
    waiting = [receipt.link for receipt in merge(*chains, key=lambda receipt: receipt.created)]
    if not waiting:
        return False
    links, now = waiting[:_RECEIPTS_PER_BLOCK], gate.now()
    block = Signer(gate.secrets().signing_key).seal(links, tx.get(records.LOG_HEAD), now)
    tx.put(records.LOG_HEAD, block.head)
    tx.put(records.block(block.head.block), block)
    for link in links:
        tx.put(records.unsealed(link.subject, link.sequence), None)
    # Only the newest checkpoint is worth publishing, so it replaces any that is still pending.
    push = Push("log.checkpoint", json.dumps(block.head.as_json()), {"type": "log.checkpoint"})
    item = OutboxItem(subject="log", name="checkpoint", content=push, created=now, due_at=now)
    tx.put(records.CHECKPOINT_PUSH, item)
    return len(waiting) > len(links)


def _sealable(tx: Transaction, subject: str, last: int) -> list[Receipt]:
    """Its unsealed receipts, or none if one was tampered with: a signature would vouch for it."""
    marks = {n: _marked(tx, subject, n) for n in range(1, last + 1)}
    first = min((n for n, link in marks.items() if link), default=None)
    if first is None:
        return []
    # What was edited may no longer be read, or hashed.
    with suppress(UnreadableError, ValueError, LookupError):
        refs = [records.receipt(subject, n) for n in range(max(first - 1, 1), last + 1)]
        chain = tx.peek_all(refs)
        unsealed = [receipt for receipt in chain if marks[receipt.link.sequence]]
        if (
            len(chain) == len(refs)
            and all(marks[each.link.sequence] in (each.link, _DAMAGED) for each in unsealed)
            and all(digest(receipt.content) == receipt.link.hash for receipt in chain)
            and all(later.content["previous"] == one.link.hash for one, later in pairwise(chain))
        ):
            return unsealed
    log.error("the receipts of %s are left unsealed: their chain has been altered", subject)
    return []


def _marked(tx: Transaction, subject: str, sequence: int) -> ReceiptLink | None:
    try:
        mark = tx.peek(records.unsealed(subject, sequence))
    except UnreadableError as error:
        log.error("%s", error)
        return _DAMAGED
    return mark.link if mark else None
