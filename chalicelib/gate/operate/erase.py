"""Erasing ended requests, and every copy of their text. Running it again finishes a cut-off run."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.log.receipts import Actor, Receipt
from chalicelib.domain.requests.batches import Batch
from chalicelib.domain.requests.request import Request
from chalicelib.domain.stripe.objects import flatten
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import AgentEvent, Endpoint, OutboxItem
from chalicelib.gate.core.pending_work import chunks
from chalicelib.gate.core.ports import Push
from chalicelib.gate.core.records import Ref, WorkQueue
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import keep_receipt
from chalicelib.gate.journal.erasure import (
    erased,
    erased_event,
    lasting_facts,
    without_quotes,
)
from chalicelib.gate.query.requests import Filter, find_request, list_stored

# They commit together, with one receipt that names them all.
_REQUESTS_PER_RECEIPT = 50
_PAGE = 100

_ID = re.compile(r"[a-z]+_\w+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Scope:
    """Which requests to erase. If both fields are given, a request must meet both."""

    customer: str | None = None
    # Requests that were made before this time.
    before: int | None = None


@dataclass
class Plan:
    scope: Scope
    # Oldest first.
    ready: list[str] = field(default_factory=list)
    # When the first and the last of those were made.
    period: tuple[int, int] | None = None
    already_erased: int = 0
    # In scope or not: what tied one to the customer may be gone, while a copy of it is not.
    erased_earlier: set[str] = field(default_factory=set)
    # Still open, or still watched by the sweeper.
    left: list[Request] = field(default_factory=list)
    # The names of text facts that a rule read, and that receipts therefore keep.
    on_receipts: set[str] = field(default_factory=set)


@dataclass
class Erasure:
    erased: list[str] = field(default_factory=list)
    left: list[Request] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    # Reviewers' lists that are still being worked through, and so keep their note.
    running_batches: list[str] = field(default_factory=list)


def plan_erasure(gate: Gate, scope: Scope) -> Plan:
    """It reads every request: a call is filed under its path, and not under a customer."""
    plan = Plan(scope)
    theirs = _ids_of(gate, scope.customer) if scope.customer else None
    for request in _asked_before(gate, scope.before):
        if request.erased_at:
            plan.erased_earlier.add(request.id)
        if theirs and theirs.isdisjoint(_parties(request)):
            continue
        if request.erased_at:
            plan.already_erased += 1
        elif not _has_ended(request):
            plan.left.append(request)
        else:
            plan.ready.append(request.id)
            plan.period = (plan.period[0] if plan.period else request.created, request.created)
            facts = request.verdict.facts
            plan.on_receipts |= {n for n in facts.keys() - lasting_facts(facts) if facts[n]}
    return plan


def erase(gate: Gate, plan: Plan, by: Actor) -> Erasure:
    """The requests go first, so that nothing can copy from them behind the search for copies."""
    done = Erasure(left=[*plan.left])
    for start in range(0, len(plan.ready), _REQUESTS_PER_RECEIPT):
        ids, subject = plan.ready[start : start + _REQUESTS_PER_RECEIPT], gate.new_id("gc")
        requests, receipt = gate.transact(partial(_erase_some, gate, ids, plan.scope, subject, by))
        done.erased += (request.id for request in requests if request.erased_at)
        done.left += (request for request in requests if not request.erased_at)
        done.receipts += [receipt] if receipt else []
    if gone := {*done.erased, *plan.erased_earlier}:
        agents = set()
        for some in chunks(_every_request(gate), _PAGE):
            _erase_quotes(gate, some, gone)
            _erase_events(gate, some, gone)
            agents |= {request.agent for request in some if request.id in gone}
        _erase_webhook_events(gate, agents, gone)
        done.running_batches = _erase_batch_notes(gate, gone)
    return done


def _every_request(gate: Gate) -> Iterator[Request]:
    return list_stored(gate, Filter(), oldest_first=True, page=_PAGE)


def _asked_before(gate: Gate, before: int | None) -> Iterator[Request]:
    """Requests made before then, and later ones approved in their place, with the same text."""
    later: set[str] = set()
    early = takewhile(lambda r: before is None or r.created < before, _every_request(gate))
    while request := next(early, None) or (find_request(gate, min(later)) if later else None):
        later.discard(request.id)
        if request.replaced_by:
            later.add(request.replaced_by.request)
        yield request


def _ids_of(gate: Gate, customer: str) -> set[str]:
    """A customer's id, and those of the charges and the like that their requests acted on."""
    filed = gate.each(Request, records.requests_for(customer))
    return {customer, *(request.movement.target for request in filed)}


def _parties(request: Request) -> list[str]:
    """Its customer or, if it has none, each of Stripe's ids that it mentions."""
    if request.movement.customer:
        return [request.movement.customer]
    stored = flatten({"params": request.action.params, "result": request.result})
    texts = (request.movement.target, request.note, *(value for _, value in stored))
    return _ID.findall(" ".join(texts))


def _has_ended(request: Request) -> bool:
    return not (request.status.open or request.status.unsettled or request.sender.due_at)


def _erase_some(
    gate: Gate, ids: Sequence[str], scope: Scope, subject: str, by: Actor, tx: Transaction
) -> tuple[list[Request], Receipt | None]:
    refs, receipt_ref, now = [*map(records.request, ids)], records.receipt(subject, 1), gate.now()
    tx.load(*refs, receipt_ref)
    ready = [r for r in tx.peek_all(refs) if _has_ended(r) and not r.erased_at]
    if ready and tx.peek(receipt_ref) is None:
        for request in ready:
            tx.put(records.request(request.id), erased(request, now))
        details: JsonObject = {
            "customer": scope.customer,
            "before": scope.before,
            "requests": [request.id for request in ready],
        }
        issue = partial(Receipt.issue, subject=subject, previous=None, by=by, now=now)
        keep_receipt(tx, issue("gate.erased", details))
    return tx.peek_all(refs), tx.peek(receipt_ref)


def _erase_quotes(gate: Gate, requests: Sequence[Request], gone: Collection[str]) -> None:
    """Remove copies of erased text from other requests. That voids no approval."""

    def work(request_id: str, tx: Transaction) -> None:
        ref = records.request(request_id)
        tx.put(ref, without_quotes(tx.require(ref), gone))

    for request in requests:
        if without_quotes(request, gone) != request:
            gate.transact(partial(work, request.id))


def _erase_events(gate: Gate, requests: Sequence[Request], gone: Collection[str]) -> None:
    """Remove erased text from unpublished events. They still go out, as agents may wait."""

    # By key, since the index may not show one that has just been put off.
    refs = [
        records.outbox_item(request.id, records.event_name(sequence + 1))
        for request in requests
        for sequence in range(request.receipt.sequence if request.receipt else 0)
    ]
    _erase_items(gate, gate.all_of(OutboxItem, refs), gone)


def _erase_webhook_events(gate: Gate, agents: set[str], gone: Collection[str]) -> None:
    # An agent's events quote no other agent's requests.
    endpoints = gate.all_of(Endpoint, map(records.endpoint, sorted(agents)))
    queues = (records.outbox_of(records.EVENT_QUEUE + each.agent) for each in endpoints)
    for listing in queues:
        # A failed delivery moves its event, perhaps past the reader, so one look is not enough.
        while _erase_items(gate, gate.each(OutboxItem, listing), gone):
            pass


def _erase_items(gate: Gate, items: Iterable[OutboxItem], gone: Collection[str]) -> bool:
    """Whether any had text to lose."""

    def work(ref: Ref[OutboxItem], tx: Transaction) -> None:
        if item := tx.get(ref):
            tx.put(ref, _without_text(gate, item, gone))

    changed = [item for item in items if _without_text(gate, item, gone) != item]
    for item in changed:
        gate.transact(partial(work, records.outbox_item(item.subject, item.name)))
    return bool(changed)


def _without_text(gate: Gate, item: OutboxItem, gone: Collection[str]) -> OutboxItem:
    def erased_text(event: str, request_id: str) -> str:
        if not any(name in gone for name in _ID.findall(event)):
            return event
        return erased_event(event, find_request(gate, request_id), gone, gate.now())

    match content := item.content:
        case Push(attributes={"request": request_id}):
            content = replace(content, message=erased_text(content.message, request_id))
        case AgentEvent():
            content = replace(content, body=erased_text(content.body, content.request))
    return replace(item, content=content)


def _erase_batch_notes(gate: Gate, gone: Collection[str]) -> list[str]:
    """Returns the batches that are still running. Their workers would write the note back."""

    def work(batch_id: str, tx: Transaction) -> None:
        if batch := tx.get(records.batch(batch_id)):
            tx.put(records.batch(batch_id), replace(batch, note=""))

    batches = gate.each(Batch, WorkQueue.BATCHES.due_by(None))
    noted = [b for b in batches if b.note and any(item.request in gone for item in b.items)]
    for batch in noted:
        if batch.over:
            gate.transact(partial(work, batch.id))
    return [batch.id for batch in noted if not batch.over]
