"""The fields of Stripe's objects that do not depend on the call which made them."""

from typing import Any, TypeAlias

Object: TypeAlias = dict[str, Any]

ID_PREFIXES = {
    "account": "acct",
    "application_fee": "fee",
    "balance_transaction": "txn",
    "charge": "ch",
    "coupon": "coupon",
    "credit_note": "cn",
    "credit_note_line_item": "cnli",
    "customer": "cus",
    "customer_balance_transaction": "cbtxn",
    "discount": "di",
    "dispute": "dp",
    "event": "evt",
    "fee_refund": "fr",
    "invoice": "in",
    "invoice_payment": "inpay",
    "invoiceitem": "ii",
    "line_item": "il",
    "payment_intent": "pi",
    "payment_method": "pm",
    "payout": "po",
    "price": "price",
    "product": "prod",
    "promotion_code": "promo",
    "refund": "re",
    "subscription": "sub",
    "subscription_item": "si",
    "transfer": "tr",
    "transfer_reversal": "trr",
}

DEFAULTS: dict[str, Object] = {
    "account": {"country": "US", "default_currency": "usd", "type": "custom"},
    "application_fee": {"amount_refunded": 0, "livemode": False, "refunded": False},
    "balance_transaction": {"fee": 0, "status": "available"},
    "charge": {
        "amount_refunded": 0,
        "description": None,
        "disputed": False,
        "livemode": False,
        "paid": True,
        "refunded": False,
        "status": "succeeded",
    },
    "coupon": {
        "amount_off": None,
        "currency": None,
        "duration": "once",
        "duration_in_months": None,
        "livemode": False,
        "max_redemptions": None,
        "name": None,
        "percent_off": None,
        "redeem_by": None,
        "times_redeemed": 0,
        "valid": True,
    },
    "credit_note": {
        "amount_shipping": 0,
        "customer_balance_transaction": None,
        "discount_amount": 0,
        "livemode": False,
        "memo": None,
        "metadata": {},
        "out_of_band_amount": None,
        "reason": None,
        "refunds": [],
        "status": "issued",
        "total_taxes": [],
        "voided_at": None,
    },
    "credit_note_line_item": {
        "description": None,
        "livemode": False,
        "quantity": None,
        "unit_amount": None,
    },
    "customer": {"balance": 0, "currency": None, "email": None, "livemode": False, "name": None},
    "customer_balance_transaction": {"description": None, "livemode": False, "type": "adjustment"},
    "discount": {"end": None, "invoice": None, "promotion_code": None},
    "dispute": {"is_charge_refundable": False, "livemode": False, "reason": "general"},
    "event": {"api_version": None, "livemode": False, "pending_webhooks": 1},
    "fee_refund": {"balance_transaction": None},
    "invoice": {
        "amount_paid": 0,
        "billing_reason": "manual",
        "collection_method": "charge_automatically",
        "description": None,
        "discounts": [],
        "ending_balance": None,
        "livemode": False,
        "metadata": {},
        "number": None,
        "parent": None,
        "post_payment_credit_notes_amount": 0,
        "pre_payment_credit_notes_amount": 0,
        "starting_balance": 0,
        "status": "draft",
        "status_transitions": {
            "finalized_at": None,
            "marked_uncollectible_at": None,
            "paid_at": None,
            "voided_at": None,
        },
        "total_discount_amounts": [],
        "total_taxes": [],
    },
    "invoice_payment": {
        "amount_paid": None,
        "is_default": True,
        "livemode": False,
        "status": "open",
        "status_transitions": {"canceled_at": None, "paid_at": None},
    },
    "invoiceitem": {
        "description": None,
        "invoice": None,
        "livemode": False,
        "metadata": {},
        "parent": None,
        "proration": False,
        "quantity": 1,
    },
    "line_item": {
        "description": None,
        "discount_amounts": [],
        "livemode": False,
        "metadata": {},
        "parent": None,
        "quantity": 1,
    },
    "payment_intent": {
        "amount_capturable": 0,
        "amount_received": 0,
        "capture_method": "automatic",
        "customer": None,
        "description": None,
        "last_payment_error": None,
        "latest_charge": None,
        "livemode": False,
        "next_action": None,
        "payment_method": None,
        "status": "requires_payment_method",
    },
    "payment_method": {"customer": None, "livemode": False, "type": "card"},
    "payout": {
        "automatic": False,
        "description": None,
        "failure_code": None,
        "livemode": False,
        "method": "standard",
        "status": "pending",
        "type": "bank_account",
    },
    "price": {
        "active": True,
        "billing_scheme": "per_unit",
        "livemode": False,
        "nickname": None,
        "tiers_mode": None,
        "transform_quantity": None,
        "type": "recurring",
    },
    "product": {"active": True, "livemode": False},
    "promotion_code": {
        "active": True,
        "customer": None,
        "expires_at": None,
        "livemode": False,
        "max_redemptions": None,
        "times_redeemed": 0,
    },
    "refund": {"balance_transaction": None, "reason": None, "status": "succeeded"},
    "subscription": {
        "cancel_at": None,
        "cancel_at_period_end": False,
        "canceled_at": None,
        "cancellation_details": {"comment": None, "feedback": None, "reason": None},
        "collection_method": "charge_automatically",
        "description": None,
        "discounts": [],
        "ended_at": None,
        "latest_invoice": None,
        "livemode": False,
        "schedule": None,
        "status": "active",
        "trial_end": None,
    },
    "subscription_item": {"discounts": [], "metadata": {}},
    "transfer": {"amount_reversed": 0, "description": None, "livemode": False, "reversed": False},
    "transfer_reversal": {"balance_transaction": None, "source_refund": None},
}

# Where each kind is listed and read, under /v1/.
COLLECTIONS = {
    "accounts": "account",
    "application_fees": "application_fee",
    "balance_transactions": "balance_transaction",
    "charges": "charge",
    "coupons": "coupon",
    "credit_notes": "credit_note",
    "customers": "customer",
    "disputes": "dispute",
    "invoice_payments": "invoice_payment",
    "invoiceitems": "invoiceitem",
    "invoices": "invoice",
    "payment_intents": "payment_intent",
    "payouts": "payout",
    "prices": "price",
    "products": "product",
    "promotion_codes": "promotion_code",
    "refunds": "refund",
    "subscriptions": "subscription",
    "transfers": "transfer",
}


class RefusalError(Exception):
    """An error reply. One raised before the idempotency key is looked at is not replayed."""

    def __init__(self, status: int, message: str, *, early: bool = False, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.early = early
        self.body = {"error": {"type": "invalid_request_error", "message": message, **details}}


def unrecognized(method: str, path: str) -> RefusalError:
    return RefusalError(404, f"Unrecognized request URL ({method}: {path}).", early=True)


def embedded(url: str, items: list[Object]) -> Object:
    """A list inside an object, which shows only its first ten."""
    return {"object": "list", "url": url, "has_more": len(items) > 10, "data": items[:10]}
