"""Subscriptions of one item each, which are billed as the clock passes."""

from dataclasses import dataclass
from typing import Any

from chalicelib.sandbox.stripe import parameters
from chalicelib.sandbox.stripe.coupons import Coupons
from chalicelib.sandbox.stripe.invoices import Invoices, line_parent, under
from chalicelib.sandbox.stripe.periods import period_end
from chalicelib.sandbox.stripe.shapes import Object, RefusalError, embedded


@dataclass
class Paid:
    """What a running subscription has paid for its present period."""

    per_second: float
    until: int
    invoice: str = ""


class Subscriptions(Invoices, Coupons):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._running: dict[str, Paid] = {}

    def add_subscription(
        self,
        customer: str,
        amount: int,
        interval: str = "month",
        currency: str = "usd",
        quantity: int = 1,
        **fields: Any,
    ) -> Object:
        """To a new price, of which `amount` is one unit's."""
        product = self.add_product(name="Plan")["id"]
        price = self.add_price(currency, amount, {"interval": interval}, product=product)
        return self.subscribe(customer, price["id"], quantity, **fields)

    def add_product(self, **fields: Any) -> Object:
        return self._add("product", fields)

    def add_price(
        self,
        currency: str,
        unit_amount: int | None = None,
        recurring: Object | None = None,
        **fields: Any,
    ) -> Object:
        if unit_amount is None or recurring is None:
            raise RefusalError(
                400, "The sandbox takes only `recurring` prices with a `unit_amount`."
            )
        every: Object = {"interval_count": 1, "usage_type": "licensed"} | recurring
        parameters.check_choice("recurring[interval]", every["interval"], "day week month year")
        if every["interval_count"] < 1:
            raise parameters.too_small("recurring[interval_count]")
        cost = {"unit_amount": unit_amount, "unit_amount_decimal": str(unit_amount)}
        return self._add("price", fields | cost | {"currency": currency, "recurring": every})

    def subscribe(self, customer: str, price_id: str, quantity: int, **fields: Any) -> Object:
        """The first period starts now, and is paid."""
        self.living_customer(customer)
        price, now = self.find("price", price_id), int(self.now())
        known = {"customer": customer, "currency": price["currency"], "start_date": now}
        made = self._add("subscription", fields | known | {"billing_cycle_anchor": now})
        bought = {"price": price, "quantity": quantity, "subscription": made["id"]}
        item = self._new("subscription_item", bought | {"current_period_end": now})
        made["items"] = embedded(f"/v1/subscription_items?subscription={made['id']}", [item])
        invoice = self._start_period(made, [], "subscription_create")
        self._finalize(invoice)
        if invoice["status"] == "open":
            self._pay(invoice)
        return made

    def catch_up(self) -> None:
        """Renew or end each subscription whose time has come. Every call to the API does this."""
        for subscription in [self.objects[each] for each in self._running]:
            while subscription["status"] == "active":
                renews, ends = (
                    item_of(subscription)["current_period_end"],
                    subscription["cancel_at"],
                )
                if min(renews, ends or renews) > self.now():
                    break
                if ends and ends <= renews:
                    self._end(subscription, ends, invoice_now=True)
                else:
                    self._renew(subscription)

    def _renew(self, subscription: Object) -> None:
        items = self._pending_for(subscription)
        self._collect_invoice(self._start_period(subscription, items, "subscription_cycle"))
        self._announce("customer.subscription.updated", subscription)

    def _end(self, subscription: Object, at: int, invoice_now: bool) -> None:
        if invoice_now and (items := self._pending_for(subscription)):
            self._collect_invoice(self._bill(subscription, items, "subscription_update"))
        subscription.update(status="canceled", ended_at=at)
        del self._running[subscription["id"]]
        for owed in self.all("invoice", customer=subscription["customer"], status="open"):
            owed["auto_advance"] = False
        self._announce("customer.subscription.deleted", subscription)

    def _start_period(self, subscription: Object, items: list[Object], reason: str) -> Object:
        line = self._next_period_line(subscription, subscription["cancel_at"])
        start, end = line["period"]["start"], line["period"]["end"]
        item_of(subscription).update(current_period_start=start, current_period_end=end)
        lines = [*map(self._line_for, items), line]
        applied = self._apply_discounts(self._discounts_on(subscription), lines, start)
        net = line["amount"] - sum(discount["amount"] for discount in line["discount_amounts"])
        paid = self._running[subscription["id"]] = Paid(net / (end - start), end)
        subscription["discounts"] = [d for d in applied if self._coupon_of(d)["duration"] != "once"]
        invoice = self._bill(subscription, items, reason, lines)
        paid.invoice = invoice["id"]
        return invoice

    def _next_period_line(self, subscription: Object, cancel_at: int | None) -> Object:
        """A period in which the subscription will end is billed only up to then."""
        item = item_of(subscription)
        start, every = item["current_period_end"], item["price"]["recurring"]
        whole = period_end(
            subscription["billing_cycle_anchor"], start, every["interval"], every["interval_count"]
        )
        end = min(whole, cancel_at or whole)
        # A price by tiers has none, and the stand-in bills nothing for it.
        each = item["price"]["unit_amount"] or 0
        amount = each * item["quantity"] * (end - start) // (whole - start)
        details = {
            "subscription": subscription["id"],
            "subscription_item": item["id"],
            "invoice_item": None,
            "proration": end < whole,
        }
        fields = {
            "amount": amount,
            "currency": subscription["currency"],
            "quantity": item["quantity"],
            "period": {"start": start, "end": end},
            "discountable": True,
            "parent": line_parent("subscription_item_details", details),
        }
        return self._new_undated("line_item", fields)

    def _discounts_on(self, subscription: Object) -> list[Object]:
        return [self.objects[each] for each in subscription["discounts"]]

    def _pending_for(self, subscription: Object) -> list[Object]:
        return [
            item
            for item in self._pending(subscription["customer"], subscription["currency"])
            if not item["parent"]
            or item["parent"]["subscription_details"]["subscription"] == subscription["id"]
        ]

    def _bill(
        self,
        subscription: Object,
        items: list[Object],
        reason: str,
        lines: list[Object] | None = None,
    ) -> Object:
        lines = lines or [self._line_for(item) for item in items]
        fields = {"parent": under(subscription), "billing_reason": reason}
        invoice = self._add_invoice(
            subscription["customer"], subscription["currency"], lines, fields
        )
        for item in items:
            item["invoice"] = invoice["id"]
        subscription["latest_invoice"] = invoice["id"]
        return invoice

    def _collect_invoice(self, invoice: Object) -> None:
        self._announce("invoice.created", invoice)
        if self.finalize_invoice(invoice["id"])["status"] == "open":
            self._pay(invoice)
        self._announce("invoice.paid", invoice)


def item_of(subscription: Object) -> Object:
    item: Object = subscription["items"]["data"][0]
    return item
