"""Credit notes: less to pay on an invoice, or money back for what was paid."""

from collections.abc import Sequence
from typing import Any

from chalicelib.sandbox.stripe import parameters
from chalicelib.sandbox.stripe.invoices import Invoices, times
from chalicelib.sandbox.stripe.shapes import Object, RefusalError, embedded

CREDIT_NOTE_PARAMS = (
    "invoice amount lines shipping_cost refund_amount credit_amount out_of_band_amount refunds "
    "reason memo effective_at email_type"
)
_REASONS = "duplicate fraudulent order_change product_unsatisfactory"


class CreditNotes(Invoices):
    def preview_credit_note(
        self,
        invoice: str,
        amount: int | None = None,
        lines: Sequence[Object] = (),
        refund_amount: int = 0,
        credit_amount: int = 0,
        refunds: Sequence[Object] = (),
        **fields: Any,
    ) -> Object:
        """The note as it would be issued now, or the refusal that it would meet."""
        parameters.check_choice("reason", fields.get("reason"), _REASONS)
        parameters.check_choice("email_type", fields.pop("email_type", None), "credit_note none")
        if "shipping_cost" in fields:
            raise RefusalError(400, "The invoice has no shipping cost.", param="shipping_cost")
        billed = self._in_status(invoice, "open", "paid", "uncollectible")
        credited = self._credited_lines(billed, amount, lines)
        total = sum(line["amount"] for line in credited)
        links = [self._link(billed, link) for link in refunds]
        linked = sum(link["amount_refunded"] for link in links)
        if not 0 < total <= (most := self._creditable(billed) + linked):
            message = f"The credit note's amount ({total}) must be from 1 to {most}."
            raise RefusalError(400, message, param="amount" if amount else "lines")
        before = min(total, billed["amount_remaining"])
        after = total - before
        ways = (refund_amount, linked, credit_amount, fields.get("out_of_band_amount", 0))
        if min(ways) < 0 or sum(ways) != after:
            raise RefusalError(
                400,
                f"The sum of refunds, credit amount and out of band amount ({sum(ways)}) must "
                f"equal the credit note's post_payment_amount ({after}).",
            )
        if refund_amount:
            self.charge_of(invoice)
        note = self._new("credit_note", fields | {"invoice": invoice, "refunds": links})
        return note | {
            "customer": billed["customer"],
            "currency": billed["currency"],
            "number": f"{billed['number']}-CN-{len(self._notes(billed)) + 1:02}",
            "amount": total,
            "subtotal": total,
            "total": total,
            "pre_payment_amount": before,
            "post_payment_amount": after,
            "type": "mixed" if before and after else "pre_payment" if before else "post_payment",
            "lines": embedded(f"/v1/credit_notes/{note['id']}/lines", credited),
        }

    def issue_credit_note(self, invoice: str, **fields: Any) -> Object:
        note, billed = self.preview_credit_note(invoice, **fields), self.objects[invoice]
        # First, since it is the one step that can still be refused.
        if amount := fields.get("refund_amount"):
            refund = self.refund(self.charge_of(invoice), amount=amount)
            note["refunds"].append(_linked(refund, amount))
        if amount := fields.get("credit_amount"):
            source = {"type": "credit_note", "credit_note": note["id"], "invoice": invoice}
            credit = self.adjust_balance(note["customer"], -amount, note["currency"], **source)
            note["customer_balance_transaction"] = credit["id"]
        billed["post_payment_credit_notes_amount"] += note["post_payment_amount"]
        billed["pre_payment_credit_notes_amount"] += note["pre_payment_amount"]
        billed["amount_due"] -= note["pre_payment_amount"]
        billed["amount_remaining"] -= note["pre_payment_amount"]
        self._announce("credit_note.created", self._keep(note))
        if billed["status"] != "paid" and billed["amount_remaining"] == 0:
            self._cancel_payment(billed)
            self._move(billed, "paid", "paid_at")
            self._announce("invoice.paid", billed)
        return note

    def _notes(self, invoice: Object) -> list[Object]:
        return self.all("credit_note", invoice=invoice["id"])

    def _creditable(self, invoice: Object) -> int:
        """Refunds that no note accounts for use up the invoice too."""
        left = invoice["total"] - sum(note["total"] for note in self._notes(invoice))
        return int(left - sum(self._unlinked(invoice).values()))

    def _unlinked(self, invoice: Object) -> dict[str, int]:
        """For each refund of the invoice's payment, how much of it is in no note."""
        if not invoice["amount_paid"]:
            return {}
        links = [link for note in self._notes(invoice) for link in note["refunds"]]
        return {
            refund["id"]: refund["amount"]
            - sum(link["amount_refunded"] for link in links if link["refund"] == refund["id"])
            for refund in self.all("refund", charge=self.charge_of(invoice["id"]))
            if refund["status"] not in ("failed", "canceled")
        }

    def _link(self, invoice: Object, link: Object) -> Object:
        refund = self.find("refund", link.get("refund", ""))
        amount: int = link.get("amount_refunded") or refund["amount"]
        if not 0 < amount <= self._unlinked(invoice).get(refund["id"], 0):
            message = f"Refund {refund['id']} is not of this invoice, or is already linked."
            raise RefusalError(400, message, param="refunds")
        return _linked(refund, amount)

    def _credited_lines(
        self, invoice: Object, amount: int | None, lines: Sequence[Object]
    ) -> list[Object]:
        if amount and lines:
            raise parameters.exclusive("amount", "lines")
        if not amount and not lines:
            raise parameters.missing("amount")
        asked = lines or [{"type": "custom_line_item", "unit_amount": amount}]
        return [
            self._new_undated(
                "credit_note_line_item", line | {"amount": self._price(invoice, line)}
            )
            for line in asked
        ]

    def _price(self, invoice: Object, line: Object) -> int:
        parameters.check_choice("lines[type]", line["type"], "custom_line_item invoice_line_item")
        if line["type"] == "custom_line_item":
            unit = line.get("unit_amount", line.get("unit_amount_decimal"))
            return times(unit, line.get("quantity", 1), "lines[unit_amount]")
        billed = {each["id"]: each for each in self._lines[invoice["id"]]}
        original = billed.get(line.get("invoice_line_item"))
        if original is None:
            raise RefusalError(
                400, "The invoice has no such line.", param="lines[invoice_line_item]"
            )
        if ("amount" in line) == ("quantity" in line):
            raise parameters.exclusive("lines[amount]", "lines[quantity]")
        amount = line.get(
            "amount", original["amount"] * line.get("quantity", 0) // original["quantity"]
        )
        if not min(original["amount"], 0) <= amount <= max(original["amount"], 0):
            raise RefusalError(400, "That is more than the invoice's line.", param="lines")
        return int(amount)


def _linked(refund: Object, amount: int) -> Object:
    return {
        "type": "refund",
        "refund": refund["id"],
        "amount_refunded": amount,
        "payment_record_refund": None,
    }
