"""Sending a request's stored call to Stripe, and writing down what came of it."""

from dataclasses import dataclass, replace

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.log.receipts import GATE, STRIPE
from chalicelib.domain.requests.request import RecoveryPoint, Request
from chalicelib.domain.requests.senders import Delay, Sending
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import StripeReply
from chalicelib.domain.stripe.outcomes import Outcome, outcome_of
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.permission import held_up_by
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.core.timing import RESEND_FOR_SECONDS
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record
from chalicelib.gate.journal.ledgers import ledger_of
from chalicelib.gate.pay.outcome import fail, settle
from chalicelib.gate.stripe.binding import check_key
from chalicelib.gate.stripe.key_outage import KeyRefusedError, report_refusal

# A 429 usually passes within a second or two. After these, the sweeper takes over.
_PAUSES_SECONDS = (0.25, 0.5, 1.0)

# With less time than this, a send would mostly make an unknown outcome.
_SHORTEST_WAIT_SECONDS = 2

# The gap between the gate's deadline and API Gateway's, kept for writing down an outcome.
_GRACE_SECONDS = 3


@dataclass(frozen=True, slots=True)
class _Attempt:
    # The reads that came before the send, which the outcome's commit can reuse.
    tx: Transaction
    outcome: Outcome = Outcome.PUT_OFF
    reply: StripeReply | None = None
    delay: Delay | None = None


def execute(gate: Gate, request: Request, lease: str) -> Request:
    """Send a request to Stripe. In an outage it does not raise: the sweeper will finish it."""
    try:
        attempt = _send(gate, request, lease)
        if attempt.reply and attempt.outcome is Outcome.MADE:
            made = abandon_if_stalled(gate, request, attempt.reply.body)
            attempt = replace(attempt, reply=replace(attempt.reply, body=made))
        return gate.with_at_least(_GRACE_SECONDS).transact(
            lambda tx: _conclude(gate, tx, request.id, lease, attempt), first=attempt.tx
        )
    except UnavailableError as error:
        log.warning("request %s is left to the sweeper: %s", request.id, error)
        return request


def give_back_lease(gate: Gate, tx: Transaction, request: Request, delay: Delay | None) -> Request:
    """Release the lease after an attempt that surely had no effect. The sweeper tries next."""
    sending = _backed_off(gate, request, delay)
    unsent = request.recovery_point is RecoveryPoint.SEND_STARTED
    request = request.with_sending(replace(sending, sent_at=None) if unsent else sending)
    tx.put(records.request(request.id), request)
    return request


def abandon_if_stalled(gate: Gate, request: Request, made: JsonObject) -> JsonObject:
    """Stripe's object, canceled if it waits for a customer who is not there."""
    call = request.action.abandon_call(made)
    timeout = min(gate.timing.stripe_timeout_seconds, gate.time_left())
    reply = gate.stripe.send(call, timeout_seconds=timeout) if call and timeout > 0 else None
    return reply.body if reply and reply.ok else made


def _send(gate: Gate, request: Request, lease: str) -> _Attempt:
    call, delay = request.call, None
    try:
        check_key(gate)
    except UnavailableError as error:
        refused = isinstance(error, KeyRefusedError)
        return _Attempt(gate.begin(), delay=Delay.KEY_REFUSED if refused else Delay.UNCHECKED)
    for pause in (*_PAUSES_SECONDS, None):
        # First, so that no wait comes between reading the freeze and the send.
        gate.pace()
        tx = gate.begin()
        tx.load(
            records.FREEZE,
            records.agent(request.agent),
            records.request(request.id),
            ledger_of(request),
        )
        if stopped := held_up_by(gate, tx, request):
            return _Attempt(tx, delay=stopped)
        timeout = _time_to_send(gate, tx.require(records.request(request.id)), lease)
        if timeout is None or call is None:
            break
        reply = gate.stripe.send(call, timeout_seconds=timeout, idempotency_key=request.id)
        outcome, delay = outcome_of(reply), Delay.RATE_LIMITED
        if reply and outcome is Outcome.KEY_REFUSED:
            report_refusal(gate, call.method, call.path, reply.status)
            return _Attempt(tx, delay=Delay.KEY_REFUSED)
        if outcome is not Outcome.PUT_OFF:
            return _Attempt(tx, outcome, reply)
        if pause:
            gate.clock.sleep(pause)
    return _Attempt(tx, delay=delay or request.delay)


def may_send(gate: Gate, request: Request) -> bool:
    """Whether sending is safe: it is the first send, or Stripe still honours its key."""
    if not (request.status.in_flight and request.sending and request.sending.sent_at):
        return False
    if request.status is Status.UNKNOWN and (
        request.resolution or not request.action.safe_to_resend
    ):
        return False
    now = gate.now()
    return now < request.sending.sent_at + RESEND_FOR_SECONDS and not request.is_too_late(now)


def _time_to_send(gate: Gate, request: Request, lease: str) -> float | None:
    """How long a send may wait for Stripe, or None if there must be no send now."""
    sending = request.sending
    if not (sending and sending.lease == lease and may_send(gate, request)):
        return None
    # What can be sent only once gets Stripe's full time to answer.
    if gate.reply_seconds and not request.action.safe_to_resend:
        return None
    now, usual = gate.clock.now(), gate.timing.stripe_timeout_seconds
    timeout = min(usual, gate.time_left(), sending.due_at - now)
    return timeout if timeout >= min(usual, _SHORTEST_WAIT_SECONDS) else None


def _conclude(
    gate: Gate, tx: Transaction, request_id: str, lease: str, attempt: _Attempt
) -> Request:
    request, outcome, reply = (
        tx.require(records.request(request_id)),
        attempt.outcome,
        attempt.reply,
    )
    # Stripe's object and a replayed refusal are true whoever brings them, however late.
    if reply and outcome is Outcome.MADE:
        return settle(gate, tx, request, reply.body)
    if outcome is Outcome.REFUSED_BEFORE and request.status.in_flight:
        return fail(gate, tx, request, STRIPE, reply)
    if not request.leased_to(lease):
        return request

    # At this point no send before this one can have had an effect.
    first_send = request.recovery_point is RecoveryPoint.SEND_STARTED
    if first_send and outcome is Outcome.REFUSED:
        return fail(gate, tx, request, STRIPE, reply)
    if first_send and outcome is Outcome.IN_DOUBT:
        in_doubt = request.with_sending(_backed_off(gate, request, None))
        return record(gate, tx, replace(in_doubt, status=Status.UNKNOWN), GATE)
    return give_back_lease(gate, tx, request, attempt.delay)


def _backed_off(gate: Gate, request: Request, delay: Delay | None) -> Sending:
    assert request.sending
    # A mended key should be noticed within minutes, however long it was broken.
    pause = gate.timing.backoff_seconds(
        request.sending.recoveries, brisk=delay is Delay.KEY_REFUSED
    )
    return replace(request.sending, lease=None, due_at=gate.now() + pause, delay=delay)
