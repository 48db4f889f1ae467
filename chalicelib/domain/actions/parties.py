"""What Stripe lists of a customer or a payee, whoever made it. It feeds their ledger."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

from chalicelib.domain.actions.charges import charges_paying, file_of, lists_about, seen_on
from chalicelib.domain.actions.subject import Made, Seen, Split
from chalicelib.domain.documents import JsonObject
from chalicelib.domain.money import Money
from chalicelib.domain.stripe.objects import (
    ExpandableId,
    StripeList,
    StripeModel,
    StripeObject,
    StripeReader,
)

# Of 100 each, and read one after another.
PAYEE_PAGES = 3
# Each costs a call. Of a customer who has more, the ledger knows the rest from webhooks.
_MOST_DISPUTED = 10


class _Paid(StripeObject):
    amount: int
    currency: str

    @property
    def money(self) -> Money:
        return Money(abs(self.amount), self.currency)


class _BalanceChange(_Paid):
    type: str = "adjustment"
    credit_note: ExpandableId = None
    invoice: ExpandableId = None


class _Item(_Paid):
    proration: bool = False


class _NoteRefund(StripeModel):
    amount_refunded: int


class _Note(StripeObject):
    invoice: ExpandableId
    currency: str
    total: int
    pre_payment_amount: int = 0
    out_of_band_amount: int | None = None
    refunds: tuple[_NoteRefund, ...] = ()


def read_customers_past(stripe: StripeReader, customer: str, since: int) -> Seen:
    """The newest hundred of each kind. A key that may not read Billing's lists goes without."""
    whose: JsonObject = {"customer": customer}
    changes, items, notes, charges = stripe.lists(
        balance_changes(customer),
        StripeList("/v1/invoiceitems", whose | {"created": {"gte": since}}, optional=True),
        # Of any age, since each counts against its invoice for good.
        StripeList("/v1/credit_notes", whose, optional=True),
        StripeList("/v1/charges", whose | {"expand": ["data.refunds"]}),
    )
    disputed = [charge for charge in charges if charge.get("disputed")][:_MOST_DISPUTED]
    disputes = stripe.lists(*(lists_about(charge)[1] for charge in disputed))
    files = [
        *(file_of(stripe, c, disputes=found) for c, found in zip(disputed, disputes, strict=True)),
        *(file_of(stripe, c) for c in charges if c.get("refunds") and not c.get("disputed")),
    ]
    made = *map(_note, notes), *credits_in(changes, customer), *_items(items, customer)
    currencies = tuple(dict.fromkeys(str(charge["currency"]) for charge in charges))
    return reduce(or_, map(seen_on, files), Seen(made, currencies=currencies))


def with_charge_paying(stripe: StripeReader, invoice: str, seen: Seen) -> Seen:
    """An invoice's credit notes do not name its charge, and a charge does not name its invoice."""
    noted = [made for made in seen.made if made.split and made.target == invoice]
    charges = charges_paying(stripe, invoice) if noted else []
    named = (
        replace(made, split=replace(made.split, charge=str(charge["id"])))
        for charge in charges[:1]
        for made in noted
        if made.split
    )
    return seen | Seen(tuple(named))


def balance_changes(customer: str) -> StripeList:
    return StripeList(f"/v1/customers/{customer}/balance_transactions", {})


def credits_in(changes: Iterable[JsonObject], customer: str) -> Iterator[Made]:
    """The credits that somebody chose to give, without Stripe's own bookkeeping."""
    for change in map(_BalanceChange.model_validate, changes):
        if change.amount >= 0:
            continue
        made = Made.of(change, "credit", customer, change.money)
        split = Split(credited=change.money.amount, invoice=change.invoice)
        if change.type in ("adjustment", "initial"):
            yield made
        elif change.credit_note:
            note, invoice = change.credit_note, change.invoice or ""
            yield replace(made, id=note, action="credit_note", target=invoice, split=split)
        elif change.type == "unapplied_from_invoice" and (voided := change.invoice):
            yield replace(made, id=voided, action="write_off", target=voided, split=split)


def _note(found: JsonObject) -> Made:
    """Its refunds are entries of their own: Stripe does not say which it made or only links."""
    note = _Note.model_validate(found)
    linked = sum(refund.amount_refunded for refund in note.refunds)
    given, written_off = note.total - linked, note.pre_payment_amount
    credited = given - written_off - (note.out_of_band_amount or 0)
    split = Split(credited=credited, linked=linked, written_off=written_off, invoice=note.invoice)
    made = Made.of(note, "credit_note", note.invoice or "", Money(given, note.currency))
    return replace(made, split=split, failed=note.status == "void")


def paid_to(found: JsonObject, action: str, target: str) -> Made:
    """A payout, a transfer, a payment, a reversal or a fee's refund."""
    paid = _Paid.model_validate(found)
    return Made.of(paid, action, target, paid.money)


def _items(items: Iterable[JsonObject], customer: str) -> Iterator[Made]:
    """Invoice items, without prorations, which come in pairs whenever a plan changes."""
    for item in map(_Item.model_validate, items):
        if item.amount < 0 and not item.proration:
            yield Made.of(item, "credit", customer, item.money)
