"""Giving back some or all of a charge."""

from typing import Any, Literal, Self

from pydantic import model_validator

from chalicelib.domain.actions.base import Action, Movement
from chalicelib.domain.actions.charges import (
    charges_paying,
    file_of,
    lists_about,
    read_charge,
    seen_on,
)
from chalicelib.domain.actions.params import Amount, Currency, Flag, StripeId
from chalicelib.domain.actions.parties import balance_changes, credits_in
from chalicelib.domain.actions.subject import Seen, Split, Subject, read_customer
from chalicelib.domain.actions.traits import Route
from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.stripe.objects import Charge, StripeReader, id_of
from chalicelib.domain.text import plural

CHARGE_EVENTS = ("charge.dispute.closed", "charge.dispute.created", "charge.refunded")

_MOST_ROUNDING = 10
_PENDING = {
    "insufficient_funds": "enough money in the Stripe balance",
    "charge_pending": "the charge itself to settle",
}


class Refund(Action):
    target_label = "Charge"
    purpose = (
        "Refund some or all of a charge. Give `charge`, `payment_intent` or `invoice`. "
        "Without `amount`, all that is left of the charge is refunded."
    )
    collection = "/v1/refunds"
    other_routes = (
        Route("/v1/charges/{charge}/refunds", optional=True),
        Route("/v1/charges/{charge}/refund", optional=True),
    )
    stripe_object = "refund"
    id_prefixes = ("re_", "pyr_")
    events = ("refund.created", "refund.failed", "refund.updated", *CHARGE_EVENTS)
    listed = True
    reads = ("charges", "customers", "disputes", "payment_intents", "refunds")
    once_to_a_target = returns_money = on_charge = reducible = True
    fact_groups = ("charge.",)

    action: Literal["refund"] = "refund"
    charge: StripeId | None = None
    payment_intent: StripeId | None = None
    invoice: StripeId | None = None
    amount: Amount | None = None
    currency: Currency | None = None
    reason: Literal["duplicate", "fraudulent", "requested_by_customer"] | None = None
    refund_application_fee: Flag | None = None
    reverse_transfer: Flag | None = None

    @model_validator(mode="after")
    def _names_a_charge(self) -> Self:
        if bool(self.charge or self.payment_intent) == bool(self.invoice):
            raise ValueError(
                "Say what to refund: give `charge` or `payment_intent`, or else `invoice`"
            )
        return self

    @classmethod
    def refine_schema(cls, schema: dict[str, Any], *, form: bool) -> None:
        schema["anyOf"] = [{"required": [name]} for name in ("charge", "payment_intent", "invoice")]

    @property
    def facts(self) -> dict[str, str | bool]:
        return {
            "reason": self.reason or "",
            "reverse_transfer": bool(self.reverse_transfer),
            "refund_application_fee": bool(self.refund_application_fee),
        }

    def presumed_subject(self) -> Subject:
        return Subject(
            self.charge or self.payment_intent or self.invoice or "", self.currency or ""
        )

    def look_up(self, stripe: StripeReader) -> Subject:
        found = self._read_charge(stripe)
        charge = Charge.model_validate(found)
        if self.charge and self.payment_intent and self.payment_intent != charge.payment_intent:
            raise InvalidInputError(
                f"Charge {charge.id} does not belong to {self.payment_intent}. Give only one.",
                param="payment_intent",
            )
        if self.currency and self.currency != charge.currency:
            raise InvalidInputError(
                f"Charge {charge.id} is in {charge.currency.upper()}, and so are its refunds. "
                "Check the amount, and leave `currency` out.",
                param="currency",
            )
        customer = read_customer(stripe, found.get("customer"))
        in_credit = customer.id if customer and (customer.balance or 0) < 0 else ""
        refunds, disputes, changes = stripe.lists(
            *lists_about(found), balance_changes(in_credit) if in_credit else None
        )
        file = file_of(stripe, found, refunds, disputes)
        seen = seen_on(file) | Seen(tuple(credits_in(changes, in_credit)))
        split = Split(invoice=self.invoice) if self.invoice else None
        facts = {"charge.share_returned": self._share_returned(stripe, found, charge)}
        return Subject(
            charge.id, charge.currency, customer, file, split=split, facts=facts, seen=seen
        )

    def look_up_party(self, stripe: StripeReader, subject: Subject, since: int) -> Seen:
        """A refund waits for no more than `look_up` reads. Webhooks tell the ledger the rest."""
        return Seen()

    def pinned_to(self, movement: Movement) -> Self:
        return self.model_copy(
            update={"charge": movement.target, "payment_intent": None, "invoice": None}
        )

    def other_ledger_names(self, subject: Subject) -> list[str]:
        intent = subject.charge.charge.payment_intent if subject.charge else None
        return super().other_ledger_names(subject) + ([f"{self.action}/{intent}"] if intent else [])

    def sent_params(self, movement: Movement) -> JsonObject:
        params = {**self.pinned_to(movement).params, "amount": movement.money.amount}
        params.pop("currency", None)
        return params

    def search_filter(self, movement: Movement) -> JsonObject:
        return {"charge": movement.target}

    def reply_path(self, route: str | None) -> str | None:
        return f"/v1/charges/{self.charge}" if (route or "").endswith("/refund") else None

    def waits_for(self, result: JsonObject) -> str | None:
        if result.get("status") == "requires_action":
            return "the customer's bank details, without which it is canceled"
        if result.get("status") == "pending":
            return _PENDING.get(str(result.get("pending_reason")), "the customer's bank")
        return None

    def _share_returned(self, stripe: StripeReader, found: JsonObject, charge: Charge) -> bool:
        """Whether what it would also give back has gone back further than the charge itself has."""
        asked = {
            ("transfer", "amount_reversed"): self.reverse_transfer,
            ("application_fee", "amount_refunded"): self.refund_application_fee,
        }
        for (kind, back), also in asked.items():
            name = id_of(found.get(kind)) if also else None
            if name and (share := stripe.get_if_permitted(f"/v1/{kind}s/{name}")):
                in_step = int(str(share["amount"])) * charge.amount_refunded / charge.amount
                # Stripe rounds each refund's part by itself.
                if int(str(share[back])) > in_step + _MOST_ROUNDING:
                    return True
        return False

    def _read_charge(self, stripe: StripeReader) -> JsonObject:
        if not self.invoice:
            return read_charge(stripe, self.charge, self.payment_intent)
        charges = charges_paying(stripe, self.invoice)
        if len(charges) != 1:
            raise InvalidInputError(
                f"Invoice {self.invoice} was paid by {plural(len(charges), 'charge')}. "
                "Give the `charge` to refund, or make a credit note.",
                param="invoice",
            )
        return charges[0]
