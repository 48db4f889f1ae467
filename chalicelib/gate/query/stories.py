"""Reading the log as stories: each receipt of a request, with those that came before it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.ids import is_request_id
from chalicelib.domain.log.blocks import Block
from chalicelib.domain.log.receipts import Receipt, ReceiptLink
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.migrated import require_migrated
from chalicelib.gate.core.records import DamagedError, Ref, WorkQueue
from chalicelib.gate.core.state import Unsealed
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.policy_texts import kept_policy
from chalicelib.gate.query.overview import log_head
from chalicelib.policy.policy import Policy
from chalicelib.policy.problems import PolicyError
from chalicelib.report.story import Step, Story

_BLOCKS_AT_ONCE = 25


class Unreadable:
    """In place of a story whose receipts are missing or damaged."""


def stories_since(gate: Gate, since: int) -> Iterator[Story | Unreadable | None]:
    """Each step that was sealed since then, or has yet to be."""
    # Listed before the head is read, so that one which is sealed meanwhile is still met.
    listed = list(_unsealed(gate))
    unsealed = dict.fromkeys(mark.link for mark in listed if mark)
    for blocks in blocks_since(gate, since):
        yield from (Unreadable() for block in blocks if block is None)
        links = [link for block in blocks if block for link in block.receipts]
        for link in links:
            unsealed.pop(link, None)
        yield from stories_at(gate, links)
    yield from (Unreadable() for mark in listed if mark is None)
    yield from sorted(
        stories_at(gate, [*unsealed]),
        key=lambda story: story.last.created if isinstance(story, Story) else 0,
    )


def blocks_since(gate: Gate, since: int) -> Iterator[list[Block | None]]:
    """Those that were sealed since then, a few at a time."""
    last = head.block if (head := log_head(gate)) else 0

    def is_recent(number: int) -> bool:
        block = read_blocks(gate, number, number)[0]
        return block is None or int(str(block.content["created"])) >= since

    first = 1 + bisect_left(range(1, last + 1), True, key=is_recent)
    return (read_blocks(gate, number, last) for number in range(first, last + 1, _BLOCKS_AT_ONCE))


def unsealed_since(gate: Gate) -> int | None:
    """When the oldest receipt that is not yet in the log was made."""
    return next((mark.created for mark in _unsealed(gate, page=1) if mark), None)


def _unsealed(gate: Gate, page: int = 100) -> Iterator[Unsealed | None]:
    """Oldest first. None is one that is damaged."""
    require_migrated(gate)
    for row in gate.rows(replace(WorkQueue.UNSEALED.due_by(None), limit=page)):
        try:
            yield records.decode(Unsealed, row)
        except DamagedError:
            yield None


def read_blocks(gate: Gate, first: int, last: int) -> list[Block | None]:
    """The first few of them. None is one that is missing or damaged."""
    tx = gate.begin()
    refs = [records.block(number) for number in range(first, last + 1)[:_BLOCKS_AT_ONCE]]
    tx.load(*refs)
    return [_intact(tx, ref) for ref in refs]


def stories_at(gate: Gate, links: Sequence[ReceiptLink]) -> Iterator[Story | Unreadable | None]:
    """For each receipt, the story that it is the last step of. None if it is of no request."""
    tx = gate.begin()
    wanted = [link for link in links if is_request_id(link.subject)]
    tx.load(*(ref for link in wanted for ref in _chain(link)))

    @cache
    def step(ref: Ref[Receipt]) -> Step:
        return Step.model_validate(tx.require(ref).content)

    for link in links:
        try:
            own = tuple(map(step, _chain(link))) if is_request_id(link.subject) else ()
            yield Story((*_replaced(gate, own[0]), *own)) if own else None
        except (LookupError, ValueError):
            log.error("receipt %s, or one before it, cannot be read, and is not counted", link.id)
            yield Unreadable()


def policies_by_digest(gate: Gate) -> Callable[[str], Policy | None]:
    known = {policy.digest: policy for policy in gate.policies.values()}

    @cache
    def find(digest: str) -> Policy | None:
        try:
            return known.get(digest) or kept_policy(gate, digest)
        except (InvalidInputError, PolicyError, ValueError):
            return None

    return find


def _chain(link: ReceiptLink) -> list[Ref[Receipt]]:
    return [records.receipt(link.subject, number) for number in range(1, link.sequence + 1)]


def _replaced(gate: Gate, first: Step) -> tuple[Step, ...]:
    """The steps of the request that this one replaced, up to the one that says so."""
    if not first.replaces:
        return ()
    receipts = gate.each(Receipt, records.receipts_of(first.replaces))
    steps = [Step.model_validate(receipt.content) for receipt in receipts]
    end = [step.replaced_by for step in steps].index(first.request)
    return (*_replaced(gate, steps[0]), *steps[: end + 1])


def _intact(tx: Transaction, ref: Ref[Block]) -> Block | None:
    """A later release's block is an error: once passed over, it would never be counted."""
    try:
        return tx.peek(ref)
    except DamagedError as error:
        log.error("%s", error)
        return None
