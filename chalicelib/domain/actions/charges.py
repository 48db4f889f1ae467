"""Reading a charge, with its refunds and disputes, and the charges that paid an invoice."""

from collections.abc import Iterable, Iterator, Sequence

from chalicelib.domain.actions.subject import Made, Seen
from chalicelib.domain.documents import Json, JsonObject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.money import Money
from chalicelib.domain.stripe.objects import (
    ALL_PAGES,
    Charge,
    ChargeFile,
    Dispute,
    StripeList,
    StripeReader,
    StripeRefund,
)


def read_charge(stripe: StripeReader, charge: Json, intent: Json = None) -> JsonObject:
    """By its id or its PaymentIntent's, with its customer and its first refunds."""
    if not charge:
        expand: Json = ["latest_charge.refunds", "latest_charge.customer"]
        charge = stripe.get(f"/v1/payment_intents/{intent}", expand=expand).get("latest_charge")
    if not charge:
        raise InvalidInputError(f"{intent} has no charge to refund.", param="payment_intent")
    if isinstance(charge, dict):
        return charge
    return stripe.get(f"/v1/charges/{charge}", expand=["refunds", "customer"])


def charges_paying(stripe: StripeReader, invoice: str) -> list[JsonObject]:
    """Each with its customer. Expansions go four deep, which stops short of the refunds."""
    expand: Json = [f"data.payment.payment_intent.{part}" for part in ("latest_charge", "customer")]
    charges = []
    for paid in stripe.each("/v1/invoice_payments", invoice=invoice, status="paid", expand=expand):
        match paid.get("payment"):
            case {"payment_intent": {"latest_charge": dict(charge), "customer": customer}}:
                charges.append(charge | {"customer": customer})
            case {"type": "charge", "charge": str(charge)}:
                charges.append(read_charge(stripe, charge))
            case {"type": "payment_intent", "payment_intent": str(intent) | {"id": str(intent)}}:
                charges.append(read_charge(stripe, None, intent))
    return charges


def lists_about(found: JsonObject) -> tuple[StripeList | None, StripeList | None]:
    """What is still to be read of a charge: its refunds and its disputes. Usually neither."""
    of_charge, expanded = {"charge": found["id"]}, found.get("refunds")
    complete = isinstance(expanded, dict) and not expanded.get("has_more")
    return (
        None if complete else StripeList("/v1/refunds", of_charge, ALL_PAGES),
        StripeList("/v1/disputes", of_charge) if found.get("disputed") else None,
    )


def read_file(stripe: StripeReader, found: JsonObject) -> ChargeFile:
    return file_of(stripe, found, *stripe.lists(*lists_about(found)))


def file_of(
    stripe: StripeReader,
    found: JsonObject,
    listed: Sequence[JsonObject] = (),
    disputes: Iterable[JsonObject] = (),
) -> ChargeFile:
    """`listed` and `disputes` are what `lists_about` asked for."""
    charge, expanded = Charge.model_validate(found), found.get("refunds")
    shown = listed or (expanded.get("data") if isinstance(expanded, dict) else None)
    # A canceled authorization was once shown as refunded. No money went back.
    every = shown if isinstance(shown, list) and charge.captured else []
    refunds = tuple(map(StripeRefund.model_validate, every))
    # Stripe lists the newest first, and nothing can be refunded before the capture.
    if refunds and is_release(stripe, first := refunds[-1], charge.amount, charge.collected):
        refunded = max(charge.amount_refunded - first.amount, 0)
        charge, refunds = charge.model_copy(update={"amount_refunded": refunded}), refunds[:-1]
    return ChargeFile(charge, refunds, tuple(map(Dispute.model_validate, disputes)))


def seen_on(file: ChargeFile) -> Seen:
    return Seen(tuple(_made_on(file)), {file.charge.id: file.dispute_open})


def _made_on(file: ChargeFile) -> Iterator[Made]:
    """What has gone back of a charge: its refunds, and a dispute that was lost."""
    charge = file.charge
    for refund in file.refunds:
        yield Made.of(refund, "refund", charge.id, Money(refund.amount, charge.currency))
    for dispute in file.disputes:
        if dispute.status == "lost":
            yield Made.of(dispute, "dispute_close", dispute.id, dispute.money)


def is_release(stripe: StripeReader, refund: StripeRefund, authorized: int, captured: int) -> bool:
    """Before 2025-03-31.basil, what a partial capture let go was recorded as a refund.

    A real refund can be for the same amount, so in doubt it is taken for one.
    """
    explained = refund.request_id or refund.reason or refund.failed
    if explained or not captured or refund.amount != authorized - captured:
        return False
    if refund.balance_transaction is None:
        return refund.status == "succeeded"
    booked = stripe.get_if_permitted(f"/v1/balance_transactions/{refund.balance_transaction}")
    return (booked or {}).get("reporting_category") == "partial_capture_reversal"
