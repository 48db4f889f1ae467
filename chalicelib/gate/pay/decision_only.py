"""Decision-only requests: when the agent may act on `allowed`, and what it reports afterwards."""

from dataclasses import replace
from enum import Enum, auto

from chalicelib.domain.log.receipts import Actor
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.senders import AgentSender, Delay
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import Occasion
from chalicelib.gate.core.permission import held_up_by
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record, recount
from chalicelib.gate.journal.outbox import tell_people
from chalicelib.gate.pay.outcome import paid_again


class Withheld(Enum):
    FROZEN = auto()
    NOT_PERMITTED = auto()
    TOO_LATE = auto()
    # Another call that joined the same hold has been told to pay.
    TAKEN = auto()


def report(gate: Gate, request_id: str, status: Status, reference: str, by: Actor) -> Request:
    """Record the outcome that an agent reports. The request is unchanged if it is refused."""

    def work(tx: Transaction) -> Request:
        request = tx.require(records.request(request_id))
        # News that money moved after all is always taken. News that frees the cap is taken once.
        after_all = request.status is Status.FAILED and status is Status.EXECUTED
        awaited = request.status.unsettled or (after_all and request.result is None)
        if not isinstance(sender := request.sender, AgentSender):
            return request
        if request.status is status is Status.EXECUTED and _is_another(request, reference):
            return paid_again(gate, tx, request, reference, by)
        if not awaited:
            return request
        now = gate.now()
        if status is Status.EXECUTED and now > (sender.busy_until or now):
            request = recount(tx, request, now)
        told = replace(request, sender=replace(sender, reference=reference or None))
        told = record(gate, tx, told.ended(status, now), by)
        if after_all:
            tell_people(gate, tx, told, Occasion.PAID_AFTER_ALL)
        return told

    return gate.transact(work)


def withheld(gate: Gate, request: Request, key: str | None) -> Withheld | None:
    """Why a caller must not take `allowed` for leave to pay. `key` tells repeated calls apart."""
    if not isinstance(request.sender, AgentSender) or request.status is not Status.ALLOWED:
        return None

    ref = records.request(request.id)

    def work(tx: Transaction) -> Withheld | None:
        current = tx.require(ref)
        if not isinstance(sender := current.sender, AgentSender):
            return None
        # First, or this caller would be told to report on another's payment.
        if key and sender.taken_by not in (None, key):
            return Withheld.TAKEN
        if delay := held_up_by(gate, tx, current):
            return Withheld.FROZEN if delay is Delay.FROZEN else Withheld.NOT_PERMITTED
        if current.too_late_to_act(gate.now()):
            return Withheld.TOO_LATE
        if key and current.join_code and sender.taken_by is None:
            tx.put(ref, replace(current, sender=replace(sender, taken_by=key)))
        return None

    return gate.transact(work)


def _is_another(request: Request, reference: str) -> bool:
    known = request.sender.reference or request.stripe_id
    return bool(reference and known and reference != known)
