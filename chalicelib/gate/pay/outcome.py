"""Recording how a request ended, once it was sent or may have been."""

import json
from dataclasses import replace

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.log.receipts import GATE, STRIPE, Actor
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import StripeReply
from chalicelib.domain.stripe.redaction import without_secrets
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import Occasion
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record, recount
from chalicelib.gate.journal.outbox import tell_people

# An outcome must always fit in the request's row, and in an SNS message.
_MAX_RESULT_BYTES = 48 * 1024


def settle(gate: Gate, tx: Transaction, request: Request, made: JsonObject) -> Request:
    """Record the outcome that Stripe's object shows. A stale or repeated object is harmless."""
    was = request.status
    status = Status.FAILED if request.action.has_failed(made) else Status.EXECUTED
    # Stripe never takes a failure back, so an object that says otherwise was read earlier.
    stripe_failed_it = was is Status.FAILED and request.result is not None
    another_object = request.stripe_id not in (None, made.get("id"))
    if request.action.is_undecided(made):
        return request
    if made.get("id") in request.failed_ids:
        return request
    if request.paid_again and status is Status.FAILED:
        return _one_of_two_failed(gate, tx, request, str(made.get("id")))
    told = request.resolution if was is Status.EXECUTED else None
    # With no search and no id, a person's `executed` was about the gate's own send.
    elsewhere = told and (
        told.outside_stripe or (told.searched_stripe and request.action.collection)
    )
    confirms = told and not (request.stripe_id or elsewhere)
    if told and not confirms and request.stripe_id != made.get("id"):
        # Stripe had nothing when a person said `executed`, so they had paid it some other way,
        # and that payment stands whatever becomes of this one.
        if status is not Status.EXECUTED:
            return request
        return paid_again(gate, tx, request, str(made.get("id")), STRIPE, made)
    if status is was and not another_object and (confirms or _moved_on(request, made)):
        known = replace(request, result=_kept(made), sender=request.sender.finished())
        return record(gate, tx, known, STRIPE, "request.progressed")
    if stripe_failed_it or another_object or not was.can_become(status):
        return request

    moved_at = _moved_at(request, made) if status is Status.EXECUTED else None
    settled = request.ended(status, gate.now())
    settled = replace(settled, result=_kept(made), refusal=None, moved_at=moved_at)
    if moved_at and was is Status.UNKNOWN:
        settled = recount(tx, settled, max(moved_at, settled.counted_at or 0))
    settled = record(gate, tx, settled, STRIPE)
    if was is Status.EXECUTED:
        tell_people(gate, tx, settled, Occasion.FAILED_LATER)
    # Not for a relayed call, whose agent sees both the refusal and the payment.
    if was is Status.FAILED and request.sender.supervised:
        tell_people(gate, tx, settled, Occasion.PAID_AFTER_ALL)
    return settled


def paid_again(
    gate: Gate,
    tx: Transaction,
    request: Request,
    name: str,
    by: Actor,
    made: JsonObject | None = None,
) -> Request:
    """Record a second payment for one request, and tell people. The gate cannot undo it."""
    if request.paid_again == name:
        return request
    twice = replace(
        request,
        paid_again=name,
        second_result=made and _kept(made),
        sender=request.sender.finished(),
    )
    twice = record(gate, tx, twice, by, event="request.paid_again")
    tell_people(gate, tx, twice, Occasion.PAID_TWICE)
    return twice


def _one_of_two_failed(gate: Gate, tx: Transaction, request: Request, failed: str) -> Request:
    """One of a request's two payments has failed, so the other is now its only payment."""
    if failed not in (request.stripe_id, request.paid_again):
        return request
    once = replace(
        request,
        result=request.result if failed == request.paid_again else request.second_result,
        paid_again=None,
        second_result=None,
        failed_ids=(*request.failed_ids, failed),
    )
    return record(gate, tx, once, STRIPE, "request.paid_once")


def fail(
    gate: Gate, tx: Transaction, request: Request, by: Actor, refusal: StripeReply | None = None
) -> Request:
    """Mark as failed a request that surely had no effect."""
    if refusal:
        refusal = StripeReply(refusal.status, {"error": _kept(refusal.error)})
    failed = replace(request.ended(Status.FAILED, gate.now()), refusal=refusal)
    return record(gate, tx, failed, by)


def give_up(gate: Gate, tx: Transaction, request: Request) -> Request:
    """Fail a request that went ahead and will never be sent, and tell people."""
    request = fail(gate, tx, request, GATE)
    tell_people(gate, tx, request, Occasion.MISSED if request.missed else Occasion.GIVEN_UP)
    return request


def _moved_at(request: Request, made: JsonObject) -> int:
    created = made.get("created")
    return max(request.first_sent_at, created if isinstance(created, int) else 0)


def _moved_on(request: Request, made: JsonObject) -> bool:
    """Whether Stripe's object has advanced from the stored one. An older copy does not count."""
    step = (request.result or {}).get("status"), made.get("status")
    complete = not request.action.waits_for(made)
    return bool(request.waits_for) and (complete or step == ("requires_action", "pending"))


def _kept(made: JsonObject) -> JsonObject:
    kept = without_secrets(made)
    if len(json.dumps(kept)) <= _MAX_RESULT_BYTES:
        return kept
    return {key: value for key, value in kept.items() if len(json.dumps(value)) <= 256}


def lapse(gate: Gate, tx: Transaction, request: Request) -> Request:
    """No word of this request came in time. If money may have moved, it still counts."""
    request = replace(request, sender=request.sender.finished())
    if status := request.sender.lapses_to:
        ended = request.ended(status, gate.now()) if status.unpaid else request
        return record(gate, tx, replace(ended, status=status), GATE)
    tx.put(records.request(request.id), request)
    return ask_people(gate, tx, request)


def ask_people(gate: Gate, tx: Transaction, request: Request) -> Request:
    """Ask reviewers, once, about a request whose outcome the gate cannot find out."""
    if request.escalated or not request.status.unsettled:
        return request
    request = record(gate, tx, replace(request, escalated=True), GATE, event="request.escalated")
    tell_people(gate, tx, request, Occasion.STUCK)
    return request
