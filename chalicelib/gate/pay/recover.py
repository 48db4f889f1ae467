"""Finishing a request whose worker died, was put off, or never heard from Stripe."""

from dataclasses import replace

from chalicelib.domain.actions.subject import Subject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.log.receipts import GATE
from chalicelib.domain.requests.request import RecoveryPoint, Request
from chalicelib.domain.requests.senders import Delay
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.permission import held_up_by
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.core.timing import (
    ASK_AFTER_SECONDS,
    RECOVERIES_BEFORE_ASKING,
    RESEND_FOR_SECONDS,
    WATCH_AFTER_RESOLVING_SECONDS,
)
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record, recount
from chalicelib.gate.pay.assess import subject_now
from chalicelib.gate.pay.authorship import settle_if_its_own
from chalicelib.gate.pay.execute import abandon_if_stalled, execute, give_back_lease, may_send
from chalicelib.gate.pay.late_sends import judge_again
from chalicelib.gate.pay.outcome import ask_people, fail, give_up, lapse
from chalicelib.gate.stripe.key_outage import KeyRefusedError
from chalicelib.gate.stripe.reads import find_result


def recover(gate: Gate, request_id: str) -> None:
    """Search Stripe for a lost send. If it is not found, judge again and resend with its key."""
    lease = gate.nonce()
    request = gate.transact(lambda tx: _take_over(gate, tx, request_id, lease))
    if not request.leased_to(lease):
        return
    try:
        request = _check(gate, request, lease)
    except (UnavailableError, InvalidInputError) as error:
        # What could not be read may be this very payment, or one made in its place.
        log.warning("%s could not be checked, and is not sent: %s", request.id, error)
        refused = isinstance(error, KeyRefusedError)
        request = _put_off(gate, request, lease, Delay.KEY_REFUSED if refused else Delay.UNCHECKED)
    if request.leased_to(lease):
        execute(gate, request, lease)


def escalate(gate: Gate, listed: Request) -> None:
    """Tell people of a stuck request without calling Stripe, which may be hanging."""
    waited = listed.sender.recovers and gate.now() >= listed.changed_at + ASK_AFTER_SECONDS
    if waited and listed.status.in_flight and not listed.escalated:
        gate.transact(lambda tx: ask_people(gate, tx, tx.require(records.request(listed.id))))


def _take_over(gate: Gate, tx: Transaction, request_id: str, lease: str) -> Request:
    ref, now = records.request(request_id), gate.now()
    request = tx.require(ref)
    point, sending = request.recovery_point, request.sending
    if point is None or (request.sender.due_at or 0) > now or request.leased_to(lease):
        return request
    if sending is None:
        return lapse(gate, tx, request)
    if point is RecoveryPoint.UNSENT:
        # A day-old decision is too old to act on now.
        revoked = tx.require(records.agent(request.agent)).revoked
        if revoked or now >= request.changed_at + RESEND_FOR_SECONDS or request.is_too_late(now):
            return fail(gate, tx, request, GATE) if revoked else give_up(gate, tx, request)

    sending = replace(sending, recoveries=sending.recoveries + 1).under(gate.lease(lease))
    request = request.with_sending(sending)
    if point is not RecoveryPoint.WATCHED:
        request = recount(tx, request, now)
    if point is RecoveryPoint.SEND_STARTED:
        request = record(gate, tx, replace(request, status=Status.UNKNOWN), GATE)
    if sending.recoveries >= RECOVERIES_BEFORE_ASKING:
        request = ask_people(gate, tx, request)
    tx.put(ref, request)
    return request


def _check(gate: Gate, request: Request, lease: str) -> Request:
    """The request keeps its lease only if it may be sent."""
    delay = held_up_by(gate, gate.begin(), request)
    sendable = may_send(gate, request) and not delay
    # A charge is read with all its refunds, so one call can be both the search and the facts.
    subject = subject_now(gate, request) if sendable and request.action.on_charge else None
    unsent = request.status is Status.EXECUTING
    if not unsent and (subject is None or _shows(subject, request)):
        request = _look(gate, request)
    if not (sendable and request.leased_to(lease)):
        return _put_off(gate, request, lease, delay)
    subject = subject or subject_now(gate, request)
    if not unsent and _shows(subject, request):
        # It has turned up since the search, and the next one will find it.
        return _put_off(gate, request, lease, None)
    return judge_again(gate, request.id, lease, subject)


def _shows(subject: Subject, request: Request) -> bool:
    return any(made.request_id == request.id for made in subject.seen.made)


def _put_off(gate: Gate, request: Request, lease: str, delay: Delay | None) -> Request:
    def work(tx: Transaction) -> Request:
        current = tx.require(records.request(request.id))
        return give_back_lease(gate, tx, current, delay) if current.leased_to(lease) else current

    return gate.with_at_least(1).transact(work) if request.leased_to(lease) else request


def _look(gate: Gate, request: Request) -> Request:
    ref, began = records.request(request.id), gate.now()
    found = find_result(gate, request)
    made = found and abandon_if_stalled(gate, request, found)

    def work(tx: Transaction) -> Request:
        current = tx.require(ref)
        current = settle_if_its_own(gate, tx, current, made) if made else current
        # Only a look that Stripe has answered ends the watch.
        watched_enough = began > current.changed_at + WATCH_AFTER_RESOLVING_SECONDS
        if current.recovery_point is RecoveryPoint.WATCHED and watched_enough:
            tx.put(ref, current := current.with_sending(None))
        return current

    return gate.transact(work) if made or request.resolution else request
