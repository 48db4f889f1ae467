"""News from Stripe's webhooks.

Events come late, early, twice and out of order. So one is taken only as a hint about which object
to read again, and what is read goes through the same steps as any other answer from Stripe.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from pydantic import BaseModel, ConfigDict

from chalicelib.domain.actions.names import ACTIONS
from chalicelib.domain.actions.params import StripeId
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import NotFoundError
from chalicelib.domain.log.receipts import STRIPE
from chalicelib.domain.requests.entry import Entry
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import ExpandableId, StripeObject, account_id
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import Occasion
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.inbound.rechecks import recheck
from chalicelib.gate.journal.changes import histories_of, record, remember_refunds
from chalicelib.gate.journal.outbox import tell_people
from chalicelib.gate.notify.deliver import deliver_now
from chalicelib.gate.pay.settle import settle
from chalicelib.gate.query.requests import find_request
from chalicelib.gate.stripe.reads import Reader, find_result, look_up

_MADE_BY = {kind.stripe_object: name for name, kind in ACTIONS.items() if kind.events}
_TARGETS = {target for kind in ACTIONS.values() for target in kind.target_objects}
_EVENTS = {event for kind in ACTIONS.values() for event in kind.events}
EVENT_PREFIXES = (
    "charge.refund",
    *{f"{event.rpartition('.')[0]}." for event in _EVENTS} - {"charge."},
)


class Mentioned(StripeObject):
    """The object in an event, as it was when the event happened."""

    id: StripeId
    object: str
    charge: ExpandableId = None


class _Data(BaseModel):
    model_config = ConfigDict(defer_build=True)

    object: Mentioned


class Event(BaseModel):
    model_config = ConfigDict(defer_build=True)

    data: _Data


class RelatedObject(BaseModel):
    """All that a thin event says of its object."""

    model_config = ConfigDict(defer_build=True)

    id: StripeId
    type: str


def read_related(gate: Gate, related: RelatedObject) -> JsonObject | None:
    """None if it is of no kind that the gate follows, or in another account or mode."""
    if related.type not in (*_MADE_BY, *_TARGETS, "charge", "issuing.authorization"):
        return None
    try:
        return Reader(gate).get(f"/v1/{related.type.replace('.', '/')}s/{related.id}")
    except NotFoundError as error:
        log.warning("ignored an event about %s: %s", related.id, error)
        return None


def on_event(gate: Gate, event: Event) -> None:
    mentioned = event.data.object
    try:
        if mentioned.request_id:
            _settle_its_request(gate, mentioned, mentioned.request_id)
        if charge := mentioned.id if mentioned.object == "charge" else mentioned.charge:
            _refresh_charge(gate, Refund(charge=charge, account=gate.account))
        if mentioned.object in _TARGETS:
            _attend_to_target(gate, mentioned)
    except NotFoundError as error:
        # A test event, or one from another mode. Sending it again would not help.
        log.warning("ignored an event about %s: %s", mentioned.id, error)


def _settle_its_request(gate: Gate, mentioned: Mentioned, request_id: str) -> None:
    request = gate.read(records.request(request_id))
    if request is None or request.movement.action is not _MADE_BY.get(mentioned.object):
        return
    if account_id(request.action.account) != account_id(gate.account):
        return
    made = Reader(gate.on_account(request.action.account)).get(
        f"{request.action.path}/{mentioned.id}"
    )
    settled = gate.transact(partial(_settle, gate, request_id, made))
    if settled.receipt != request.receipt:
        deliver_now(gate, request_id)


def _attend_to_target(gate: Gate, mentioned: Mentioned) -> None:
    """An invoice or a subscription has changed, which may settle a send or change a hold."""
    kinds = (name for name, kind in ACTIONS.items() if mentioned.object in kind.target_objects)
    histories = gate.begin().peek_all(records.history(f"{name}/{mentioned.id}") for name in kinds)
    entries = [entry for history in histories for entry in history.entries]
    for entry in entries:
        unknown = entry.status is Status.UNKNOWN
        if unknown and (made := find_result(gate, find_request(gate, entry.id)).own):
            gate.transact(partial(_settle, gate, entry.id, made))
            deliver_now(gate, entry.id)
    recheck(gate, mentioned.id, _holds_among(entries))


def _settle(gate: Gate, request_id: str, made: JsonObject, tx: Transaction) -> Request:
    return settle(gate, tx, tx.require(records.request(request_id)), made)


def _note_failed_refund(gate: Gate, request_id: str, tx: Transaction) -> None:
    """A credit note stays issued when its refund fails, so only people can put that right."""
    request = tx.require(records.request(request_id))
    if request.status is Status.EXECUTED and not request.refund_failed:
        failed = record(
            gate, tx, replace(request, refund_failed=True), STRIPE, "request.refund_failed"
        )
        tell_people(gate, tx, failed, Occasion.REFUND_FAILED)


def _refresh_charge(gate: Gate, refund: Refund) -> None:
    subject = look_up(gate, refund)
    movement = refund.movement(subject)

    def remember(tx: Transaction) -> list[Entry]:
        histories = histories_of(refund, movement)
        tx.load(*histories)
        remember_refunds(gate, tx, refund, movement, subject.charge)
        return [entry for history in tx.peek_all(histories) for entry in history.entries]

    entries = gate.transact(remember)
    for entry in entries:
        if (
            entry.status is Status.FAILED
            and entry.target == movement.target
            and not entry.action.kind.on_charge
        ):
            gate.transact(partial(_note_failed_refund, gate, entry.id))
            deliver_now(gate, entry.id)
    # The charge's own holds come before its customer's others.
    recheck(gate, movement.customer or movement.target, _holds_among(entries), subject)


def _holds_among(entries: Iterable[Entry]) -> list[str]:
    return [*dict.fromkeys(entry.id for entry in entries if entry.status is Status.HELD)]
