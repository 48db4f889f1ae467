"""Canceling a subscription, now or later. Its amount is the credit for unused time."""

from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from chalicelib.domain.actions.base import Params, Route
from chalicelib.domain.actions.change import ObjectChange
from chalicelib.domain.actions.charges import charges_paying
from chalicelib.domain.actions.params import Flag, StripeId, Text, Whole, parse_params
from chalicelib.domain.actions.subject import Movement, Split, Subject, read_customer
from chalicelib.domain.documents import Json, JsonObject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.money import Money
from chalicelib.domain.stripe.objects import StripeCall, StripeObject, StripeReader, flatten, id_of
from chalicelib.domain.stripe.subscriptions import Subscription
from chalicelib.domain.text import moment

SUBSCRIPTION = "/v1/subscriptions/{subscription}"
NO_FLAT_PRICE = (
    "The subscription is billed by usage, by tiers, on several cycles or in a price's other "
    "currency, so its value is not known."
)

# The parameters of canceling at once, on a date, and at any later time.
_NOW = ("prorate", "invoice_now")
_ON_A_DATE = ("cancel_at", "proration_behavior", "proration_date")
_LATER = ("cancel_at_period_end", *_ON_A_DATE)


class Details(Params):
    comment: Text | None = None
    feedback: Text | None = None


class _Proration(NamedTuple):
    # Negative for a credit.
    amount: int
    # The one that billed the time which it credits, if Stripe says.
    invoice: str | None


class _Invoice(StripeObject):
    total: int
    amount_remaining: int
    pre_payment_credit_notes_amount: int = 0

    @property
    def paid(self) -> int:
        """By any means, the customer's balance included."""
        return max(self.total - self.pre_payment_credit_notes_amount - self.amount_remaining, 0)


class Cancellation(ObjectChange):
    target_label = "Subscription"
    shown_elsewhere = ("subscription", "immediately")
    left_undone = "That did not cancel the subscription. To do only that, ask with no proration."
    purpose = (
        "Cancel a subscription: at once, unless `cancel_at_period_end` or `cancel_at` is given. "
        "With `prorate`, the unused time is credited to the customer."
    )
    other_routes = (
        Route(SUBSCRIPTION, optional=True, method="DELETE", implies="immediately"),
        Route(SUBSCRIPTION, optional=True),
    )
    id_prefixes = ("sub_",)
    events = ("customer.subscription.deleted", "customer.subscription.updated")
    target_objects = ("subscription",)
    reads = ("customers", "invoices", "subscriptions")
    fact_groups = ("subscription.",)
    drifts = True
    sent = (*_NOW, *_LATER)

    action: Literal["cancellation"] = "cancellation"
    subscription: StripeId
    prorate: Flag | None = None
    invoice_now: Flag | None = None
    cancel_at_period_end: Flag | None = None
    cancel_at: Whole | Literal["max_billed_until", "max_period_end", "min_period_end"] | None = None
    proration_behavior: Literal["always_invoice", "create_prorations", "none"] | None = None
    proration_date: Whole | None = None
    cancellation_details: Details | None = None

    @model_validator(mode="after")
    def _is_now_or_later(self) -> Self:
        if wrong := self.params.keys() & set(_NOW if self._is_later else _LATER):
            when = "a later cancellation" if self._is_later else "canceling at once"
            raise ValueError(f"`{min(wrong)}` does not go with {when}")
        return self

    @classmethod
    def from_form(cls, params: JsonObject, *, listed: bool) -> Self | None:
        given = {name: value for name, value in params.items() if name != "immediately"}
        later = given.get("cancel_at") or str(given.get("cancel_at_period_end")).lower() == "true"
        if "immediately" in params and later:
            raise InvalidInputError("A DELETE cancels at once. To cancel later, use POST.")
        if "immediately" not in params and not (later and cls.changes_nothing_else(given)):
            return None
        return parse_params(cls, given, form=True)

    @property
    def object_path(self) -> str:
        return SUBSCRIPTION.format(subscription=self.subscription)

    @property
    def safe_to_resend(self) -> bool:
        """At once it is a DELETE, whose key Stripe ignores."""
        return self._is_later

    def presumed_subject(self) -> Subject:
        return Subject(self.subscription, currency="")

    def look_up(self, stripe: StripeReader) -> Subject:
        shown = stripe.get(self.object_path, expand=["customer", "latest_invoice"])
        found = Subscription.model_validate(shown)
        prorations, doubt = ([], None) if found.ended else self._prorations(stripe)
        # They include what earlier changes left pending. A charge among those must hide no credit.
        credit = -sum(min(each.amount, 0) for each in prorations)
        split = _paid_for(stripe, prorations, shown.get("latest_invoice")) if credit else None
        yearly = Money(found.yearly_value, found.currency)
        worth = f", worth {yearly} a year," if yearly.amount else ""
        about = f"It cancels the subscription{worth} {self._when}."
        if credit:
            about += f" It credits {Money(credit, found.currency)} for unused time."
        if self.invoice_now:
            about += " A final invoice also bills any usage."
        return Subject(
            found.id,
            found.currency,
            read_customer(stripe, found.customer),
            amount=credit,
            split=split,
            about=about,
            facts={"subscription.yearly_value": found.yearly_value},
            unpriced=doubt or (NO_FLAT_PRICE if found.each_invoice is None else None),
            impossible=found.ended,
        )

    def stripe_call(self, movement: Movement, request_id: str) -> StripeCall:
        # A DELETE takes no metadata, so the tag goes in the comment.
        given = self.params.get("cancellation_details")
        details = given if isinstance(given, dict) else {}
        comment = f"{details.get('comment', '')} (Payonce {request_id})".strip()
        params = self.sent_params(movement) | {
            "cancellation_details": details | {"comment": comment}
        }
        method = "POST" if self._is_later else "DELETE"
        return StripeCall.of(method, self.object_path, params, self.account)

    def shows_in(self, found: JsonObject, request_id: str) -> bool:
        return request_id in str(found.get("cancellation_details"))

    @property
    def _is_later(self) -> bool:
        return bool(self.cancel_at or self.cancel_at_period_end)

    @property
    def _when(self) -> str:
        if isinstance(self.cancel_at, int):
            return f"on {moment(min(self.cancel_at, 2**32))}"
        return "at the end of its period" if self._is_later else "at once"

    def _prorations(self, stripe: StripeReader) -> tuple[list[_Proration], str | None]:
        """From a preview, or why there is none."""
        details: JsonObject = {"cancel_now": True, "proration_behavior": "create_prorations"}
        if self.cancel_at and self.proration_behavior != "none":
            details = {name: self.params.get(name) for name in _ON_A_DATE}
        elif not self.prorate:
            return [], None
        try:
            preview = stripe.preview(
                "/v1/invoices/create_preview",
                subscription=self.subscription,
                subscription_details=details,
            )
        except InvalidInputError as error:
            return [], f"Stripe would not preview the credit. {error}"
        page = preview.get("lines")
        lines = page.get("data") if isinstance(page, dict) and not page.get("has_more") else None
        if not isinstance(lines, list):
            return [], "The preview of the credit has too many lines to read."
        return [_prorated(line) for line in lines if isinstance(line, dict)], None


def _prorated(line: JsonObject) -> _Proration:
    fields, details = dict(flatten(line)), "parent[subscription_item_details]"
    if fields.get(f"{details}[proration]") != "true":
        return _Proration(0, None)
    on_top = (
        name.replace("tax_behavior", "amount")
        for name, value in fields.items()
        if name.startswith("taxes[") and value == "exclusive"
    )
    return _Proration(
        sum(int(fields[name]) for name in ("amount", *on_top)),
        fields.get(f"{details}[proration_details][credited_items][invoice]"),
    )


def _paid_for(stripe: StripeReader, prorations: list[_Proration], latest: Json) -> Split | None:
    """The invoice that most of the credit comes out of, and the charge that paid it."""
    named = [each.invoice for each in sorted(prorations, key=lambda p: p.amount) if each.invoice]
    earlier = named and named[0] != id_of(latest)
    found = stripe.get(f"/v1/invoices/{named[0]}") if earlier else latest
    if not found:
        return None
    invoice = _Invoice.model_validate(found)
    charge = next((str(each["id"]) for each in charges_paying(stripe, invoice.id)), None)
    net = -sum(each.amount for each in prorations if each.invoice in (invoice.id, None))
    return Split(charge=charge, prorated=max(net, 0), invoice=invoice.id, paid=invoice.paid)
