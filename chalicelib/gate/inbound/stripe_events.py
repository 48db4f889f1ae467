"""News from Stripe's webhooks.

Events come late, early, twice and out of order. So one is taken only as a hint about which object
to read again, and what is read goes through the same steps as any other answer from Stripe.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from pydantic import BaseModel, ConfigDict

from chalicelib.domain.actions.base import ACTIONS
from chalicelib.domain.actions.params import StripeId
from chalicelib.domain.actions.parties import read_customers_past, with_charge_paying
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.actions.subject import Seen
from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import NotFoundError
from chalicelib.domain.ledger.ledger import Ledger
from chalicelib.domain.log.receipts import STRIPE
from chalicelib.domain.requests.entry import Entry
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import ExpandableId, StripeObject, account_id
from chalicelib.domain.windows.periods import LEDGER_SECONDS
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import Occasion
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.inbound.rechecks import recheck
from chalicelib.gate.journal.changes import record
from chalicelib.gate.journal.ledgers import ledger_for, ledgers_about, take_in
from chalicelib.gate.journal.outbox import tell_people
from chalicelib.gate.pay.authorship import settle_if_its_own
from chalicelib.gate.query.requests import find_request
from chalicelib.gate.stripe.reads import Reader, find_result, look_up, understood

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
    customer: ExpandableId = None
    invoice: ExpandableId = None
    amount: int | None = None
    proration: bool = False

    @property
    def own_charge(self) -> str | None:
        """An application fee's charge is on the connected account, and none of the gate's."""
        if self.object == "application_fee":
            return None
        return self.id if self.object == "charge" else self.charge

    @property
    def is_credit_by_hand(self) -> bool:
        item = self.object == "invoiceitem" and (self.amount or 0) < 0 and not self.proration
        return (item or self.object == "credit_note") and not self.request_id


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
    """None if it is of no kind that the gate follows, or the key cannot read it."""
    if related.type not in (*_MADE_BY, *_TARGETS, "charge", "invoiceitem", "issuing.authorization"):
        return None
    # A key that may not read it has made none, and Stripe sends events about everything.
    return Reader(gate).get_if_permitted(f"/v1/{related.type.replace('.', '/')}s/{related.id}")


def on_event(gate: Gate, event: Event) -> None:
    mentioned = event.data.object
    try:
        if request_id := mentioned.request_id or _claimant_of(gate, mentioned):
            _settle_its_request(gate, mentioned, request_id)
        if charge := mentioned.own_charge:
            _refresh_charge(gate, Refund(charge=charge, account=gate.account))
        if mentioned.is_credit_by_hand and mentioned.customer:
            _refresh_customer(gate, mentioned.customer, mentioned)
        if mentioned.object in _TARGETS:
            _attend_to_target(gate, mentioned)
    except NotFoundError as error:
        # A test event, or one from another mode. Sending it again would not help.
        log.warning("ignored an event about %s: %s", mentioned.id, error)


def _claimant_of(gate: Gate, mentioned: Mentioned) -> str | None:
    """The request that a person settled with this payment, if that has now failed."""
    claim = gate.read(records.claim(mentioned.id)) if mentioned.failed else None
    return claim.request if claim else None


def _settle_its_request(gate: Gate, mentioned: Mentioned, request_id: str) -> None:
    request = gate.read(records.request(request_id))
    if request is None or request.movement.action is not _MADE_BY.get(mentioned.object):
        return
    if account_id(request.action.account) != account_id(gate.account):
        return
    made = Reader(gate.on_account(request.action.account)).get(
        f"{request.action.path}/{mentioned.id}"
    )
    gate.transact(partial(_settle, gate, request_id, made))


def _attend_to_target(gate: Gate, mentioned: Mentioned) -> None:
    """An invoice or a subscription has changed, which may settle a send or change a hold."""
    kinds = [name for name, kind in ACTIONS.items() if mentioned.object in kind.target_objects]
    ledgers = ledgers_about(gate.begin(), mentioned.id, kinds)
    entries = [e for ledger in ledgers for e in ledger.entries if e.target == mentioned.id]
    for entry in entries:
        unknown = entry.status is Status.UNKNOWN
        if unknown and (made := find_result(gate, find_request(gate, entry.id))):
            gate.transact(partial(_settle, gate, entry.id, made))
    recheck(gate, mentioned.id, _holds_among(entries))


def _settle(gate: Gate, request_id: str, made: JsonObject, tx: Transaction) -> Request:
    return settle_if_its_own(gate, tx, tx.require(records.request(request_id)), made)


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
    ledger = gate.transact(partial(_take_in, gate, ledger_for(refund, movement), subject.seen))
    own = [entry for entry in ledger.entries if entry.charge == movement.target]
    for note in (entry for entry in own if entry.refund_failed and not entry.outside):
        gate.transact(partial(_note_failed_refund, gate, note.id))
    # The charge's own holds come before its customer's others.
    holds = _holds_among((*own, *ledger.entries))
    recheck(gate, movement.customer or movement.target, holds, subject)


def _refresh_customer(gate: Gate, customer: str, credit: Mentioned) -> None:
    """A refund does not read the customer's credits, so its ledger must have heard of this one."""
    stripe, noted = Reader(gate), credit.invoice if credit.object == "credit_note" else None
    with understood():
        seen = read_customers_past(stripe, customer, gate.now() - LEDGER_SECONDS)
        if noted and stripe.get_if_permitted("/v1/invoice_payments", invoice=noted, limit=1):
            seen = with_charge_paying(stripe, noted, seen)
    ledger = gate.transact(partial(_take_in, gate, records.customer_ledger(customer), seen))
    recheck(gate, customer, _holds_among(ledger.entries))


def _take_in(gate: Gate, ref: Ref[Ledger], seen: Seen, tx: Transaction) -> Ledger:
    return take_in(gate, tx, ref, seen)


def _holds_among(entries: Iterable[Entry]) -> list[str]:
    return [*dict.fromkeys(entry.id for entry in entries if entry.status is Status.HELD)]
