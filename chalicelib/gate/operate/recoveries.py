"""Recovering many sends: a wave at a time while Stripe answers, and only a probe while it does not.

An outage is nobody's own failure, so it builds no backoff. The probes are what spares Stripe, and
all that waited is due when it is back.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from chalicelib.domain.actions import ActionName
from chalicelib.domain.requests.request import Request
from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.pending_work import pending, surviving
from chalicelib.gate.core.ports import PendingWork, RawCall, RawReply, Stripe
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.core.timing import RECOVERIES_BEFORE_ASKING
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.pay.recover import escalate, recover
from chalicelib.gate.stripe.pace import RECOVERY_CALLS_A_SECOND, paced_turn, while_a_wave_fits

_WIDEST = RECOVERY_CALLS_A_SECOND
# Of each action, since one of Stripe's endpoints can be down by itself.
_PROBES = 2
# One agent's recoveries all write its usage, and would lose races if they began together.
_STAGGER_SECONDS = 0.05
# With less time than this, a wave could cut its own sends short.
_SECONDS_TO_FINISH = 5


def recover_sends(gate: Gate) -> None:
    """Take up the sends that are due. People are told first, in case Stripe then hangs."""
    due = []
    for request in pending(
        gate.within(gate.time_left() / 3), Request, WorkQueue.SENDS.due_by(gate.now())
    ):
        with surviving(request.id):
            if request.sending is None:
                recover(gate, request.id)
            elif request.sending.due_at <= gate.now():
                due.append(request)
                escalate(gate, request)
    # So that a few which Stripe never answers are not the probes for ever.
    due.sort(key=_failures)
    if len(due) <= _PROBES:
        _in_waves(gate, due)
        return
    with paced_turn(gate, records.RECOVERY_TURN, RECOVERY_CALLS_A_SECOND) as paced:
        unfinished = paced and _in_waves(paced, due)
    if unfinished:
        gate.workers.wake([PendingWork(WorkQueue.RECOVERIES, records.RECOVERY_TURN.key)])


def _in_waves(gate: Gate, due: Sequence[Request]) -> bool:
    """Whether only time was lacking for the rest."""
    answering: set[ActionName] = set()
    for _ in while_a_wave_fits(gate, _SECONDS_TO_FINISH):
        if not (wave := _next_wave(due, answering)):
            break
        heard = gate.results_of(
            [partial(_recover, gate, r.id, place) for place, r in enumerate(wave)]
        )
        outcomes = {(r.movement.action, each) for r, each in zip(wave, heard, strict=True)}
        up = {action for action, answered in outcomes if answered}
        down = {action for action, answered in outcomes if answered is False} - up
        answering = (answering | up) - down
        tried = {request.id for request in wave}
        due = [r for r in due if r.id not in tried and r.movement.action not in down]
    return any(request.movement.action in answering for request in due)


def _next_wave(due: Sequence[Request], answering: set[ActionName]) -> list[Request]:
    """The sends to recover together. No two share a target, since one can reprice the other."""
    wave: dict[str, Request] = {}
    taken: Counter[ActionName] = Counter()
    for request in due:
        action, target = request.movement.action, request.movement.target
        if target not in wave and (action in answering or taken[action] < _PROBES):
            wave[target] = request
            taken[action] += 1
        if len(wave) == _WIDEST:
            break
    return [*wave.values()]


def _recover(gate: Gate, request_id: str, place: int) -> bool | None:
    """Whether Stripe answered its last call. None if there was no call."""
    gate.clock.sleep(place * _STAGGER_SECONDS)
    stripe = _Overheard(gate.stripe)
    with surviving(request_id):
        recover(replace(gate, stripe=stripe), request_id)
        if stripe.answered is False:
            gate.with_at_least(1).transact(partial(_forgive, gate, request_id))
    return stripe.answered


def _forgive(gate: Gate, request_id: str, tx: Transaction) -> None:
    """Make it due at the next sweep, however long the outage has been."""
    request = tx.require(ref := records.request(request_id))
    sending, most = request.sending, RECOVERIES_BEFORE_ASKING
    if sending and not sending.lease and sending.recoveries > most:
        due_at = min(sending.due_at, gate.now() + gate.timing.backoff_seconds(most))
        tx.put(ref, request.with_sending(replace(sending, recoveries=most, due_at=due_at)))


def _failures(request: Request) -> int:
    return min(request.sending.recoveries if request.sending else 0, RECOVERIES_BEFORE_ASKING)


@dataclass(slots=True)
class _Overheard:
    stripe: Stripe
    answered: bool | None = None

    def send(
        self, call: StripeCall, *, timeout_seconds: float, idempotency_key: str | None = None
    ) -> StripeReply | None:
        reply = self.stripe.send(
            call, timeout_seconds=timeout_seconds, idempotency_key=idempotency_key
        )
        # An error that Stripe replays is about the request, and not about Stripe.
        overloaded = reply is None or reply.status == 429 or reply.status >= 500
        self.answered = not overloaded or bool(reply and reply.replayed)
        return reply

    def relay(self, call: RawCall, *, timeout_seconds: float) -> RawReply | None:
        return self.stripe.relay(call, timeout_seconds=timeout_seconds)

    def signed_webhook(self, payload: bytes, signature_header: str) -> bool:
        return self.stripe.signed_webhook(payload, signature_header)
