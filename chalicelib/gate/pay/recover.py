"""Finishing a request whose worker died, was put off, or never heard from Stripe."""

from dataclasses import replace
from functools import cache, partial

from chalicelib.domain.actions.subject import Subject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.log.receipts import GATE
from chalicelib.domain.requests.request import RecoveryPoint, Request
from chalicelib.domain.requests.senders import Delay
from chalicelib.domain.requests.status import Status
from chalicelib.domain.windows.history import History
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import Occasion
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.core.timing import (
    ASK_AFTER_SECONDS,
    RECOVERIES_BEFORE_ASKING,
    RESEND_FOR_SECONDS,
    WATCH_AFTER_RESOLVING_SECONDS,
)
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record, recount, remember_refunds
from chalicelib.gate.journal.outbox import tell_people
from chalicelib.gate.pay.assess import made_outside
from chalicelib.gate.pay.execute import abandon_if_stalled, execute, put_off
from chalicelib.gate.pay.holds import hold_again
from chalicelib.gate.pay.settle import ask_people, fail, lapse, settle
from chalicelib.gate.stripe.key_outage import KeyRefusedError
from chalicelib.gate.stripe.reads import find_result, look_up


def recover(gate: Gate, request_id: str) -> None:
    """Look first. Then send the same call under the same key, by the ordinary path."""
    lease = gate.nonce()
    request = gate.transact(lambda tx: _take_over(gate, tx, request_id, lease))
    if not request.leased_to(lease):
        return
    # Asked for once, though both checks may want it.
    read = cache(partial(_read_subject, gate, request))
    unsent = request.recovery_point not in (RecoveryPoint.IN_DOUBT, RecoveryPoint.WATCHED)
    if not unsent:
        request = _look(gate, request, lease)
    # A look lists only its own kind of object, and a credit note may be made good by a refund.
    unseen = unsent or (request.status is Status.UNKNOWN and request.movement.split)
    if unseen and request.leased_to(lease) and request.action.shows_others:
        request = _unless_made_by_hand(gate, request, lease, read())
    if request.leased_to(lease) and request.action.repriced and request.status.in_flight:
        request = _unless_changed(gate, request, lease, read())
    if request.leased_to(lease):
        execute(gate, request, lease)


def escalate(gate: Gate, listed: Request) -> None:
    """When Stripe hangs, a sweep gets through few recoveries. People must not wait on those."""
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
        if revoked or now >= request.changed_at + RESEND_FOR_SECONDS:
            return fail(gate, tx, request, GATE) if revoked else _give_up(gate, tx, request)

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


def _give_up(gate: Gate, tx: Transaction, request: Request) -> Request:
    request = fail(gate, tx, request, GATE)
    tell_people(gate, tx, request, Occasion.GIVEN_UP)
    return request


def _read_subject(gate: Gate, request: Request) -> Subject | Delay:
    try:
        return look_up(gate, request.action.pinned_to(request.movement))
    except (UnavailableError, InvalidInputError) as error:
        return Delay.KEY_REFUSED if isinstance(error, KeyRefusedError) else Delay.NOT_PRICED


def _unless_made_by_hand(
    gate: Gate, request: Request, lease: str, read: Subject | Delay
) -> Request:
    """While a send waited, somebody may have lost patience and used the Dashboard."""
    movement = request.movement
    subject = request.action.presumed_subject() if isinstance(read, Delay) else read
    file, split = subject.charge, movement.split
    known = {related.entry.id for related in request.snapshot.related}
    amount = split.refunded if split else movement.money.amount

    def work(tx: Transaction) -> Request:
        current = tx.require(records.request(request.id))
        on_charge = tx.peek(records.charge_history((split and split.charge) or movement.target))
        history = (on_charge or History()).without(request.id).merged_with(file)
        by_hand = any(
            e.money.amount == amount and e.spent_since(request.created - 1)
            for e in history.joined(made_outside(subject, movement, history)).entries
            if e.outside and e.id not in known
        )
        if not (by_hand and current.leased_to(lease)):
            return current
        remember_refunds(gate, tx, request.action, movement, file)
        stop = _hold_back if current.status is Status.UNKNOWN else _give_up
        return stop(gate, tx, current)

    return gate.transact(work)


def _hold_back(gate: Gate, tx: Transaction, request: Request) -> Request:
    """If the first send was lost, a second would pay twice. If not, a later look will show it."""
    assert request.sending
    due_at = gate.now() + gate.timing.backoff_seconds(request.sending.recoveries)
    sending = replace(request.sending, lease=None, due_at=due_at, delay=Delay.MADE_BY_HAND)
    waiting = request.with_sending(sending)
    tx.put(records.request(request.id), waiting)
    # Whoever was asked before was told that the gate keeps trying, so they are asked again.
    return ask_people(gate, tx, replace(waiting, escalated=request.seems_made_by_hand))


def _unless_changed(gate: Gate, request: Request, lease: str, subject: Subject | Delay) -> Request:
    """What was allowed is the most that runs. With no sure price, the send waits."""
    if isinstance(subject, Delay):
        return put_off(gate, request, lease, subject)
    newly_unpriced = subject.unpriced and not request.verdict.facts.get("unpriced")
    price = request.action.movement(subject).money.amount
    grown = newly_unpriced or price > request.movement.money.amount
    if request.status is Status.UNKNOWN:
        # If it can no longer be done, the first send may be why. Only a second one will tell.
        return put_off(gate, request, lease, Delay.NOT_PRICED) if grown else request

    def work(tx: Transaction) -> Request:
        current = tx.require(records.request(request.id))
        if not current.leased_to(lease):
            return current
        if subject.impossible:
            return _give_up(gate, tx, current)
        return hold_again(gate, tx, current, subject)

    return gate.transact(work) if grown or subject.impossible else request


def _look(gate: Gate, request: Request, lease: str) -> Request:
    ref, began = records.request(request.id), gate.now()
    try:
        found = find_result(gate, request)
    except (UnavailableError, InvalidInputError) as error:
        log.warning("could not look for the result of %s: %s", request.id, error)
        if not request.seems_made_by_hand:
            return request
        return put_off(gate, request, lease, Delay.MADE_BY_HAND)
    made = found.own and abandon_if_stalled(gate, request, found.own)

    def work(tx: Transaction) -> Request:
        current = settle(gate, tx, tx.require(ref), made) if made else tx.require(ref)
        if found.by_hand and current.status is Status.UNKNOWN and current.leased_to(lease):
            return _hold_back(gate, tx, current)
        # Only a look that Stripe has answered ends the watch.
        watched_enough = began > current.changed_at + WATCH_AFTER_RESOLVING_SECONDS
        if current.recovery_point is RecoveryPoint.WATCHED and watched_enough:
            tx.put(ref, current := current.with_sending(None))
        return current

    return gate.transact(work) if made or found.by_hand or request.resolution else request
