"""The tools that read Stripe in brief: enough to find what to act on, and what was already done."""

from functools import partial
from typing import Literal
from urllib.parse import quote

from pydantic import Field

from chalicelib.domain.actions.params import CouponId, Params, StripeId, Text, parse_params
from chalicelib.domain.documents import Json, JsonObject
from chalicelib.domain.text import plural
from chalicelib.gate.core.context import Gate
from chalicelib.gate.pay.callers import Caller
from chalicelib.gate.stripe.reads import read_for_agent
from chalicelib.web.mcp.access import Account, gate_to_read
from chalicelib.web.mcp.briefs import (
    CHARGE,
    COUPON,
    CUSTOMER,
    DISPUTE,
    INVOICE,
    REFUND,
    SUBSCRIPTION,
    Kind,
)
from chalicelib.web.mcp.size import fitted
from chalicelib.web.mcp.tool import Result, Tool
from chalicelib.web.openapi.params import schema_of


class _Read(Params):
    account: Account = None


class _Paged(_Read):
    limit: int = Field(default=10, ge=1, le=100, description="How many to list; 10 by default.")
    starting_after: StripeId | None = Field(default=None, description="The last id already seen.")


class _CustomerQuery(_Paged):
    email: Text | None = Field(default=None, description="The exact address. Case matters.")


class _ChargeQuery(_Paged):
    customer: StripeId | None = None
    payment_intent: StripeId | None = None


class _RefundQuery(_Paged):
    charge: StripeId | None = None


class _InvoiceQuery(_Paged):
    customer: StripeId | None = None
    subscription: StripeId | None = None
    status: Literal["draft", "open", "paid", "uncollectible", "void"] | None = None


class _SubscriptionQuery(_Paged):
    customer: StripeId | None = None
    status: (
        Literal["active", "past_due", "unpaid", "trialing", "paused", "canceled", "ended", "all"]
        | None
    ) = Field(default=None, description="Left out: all that have not been canceled.")


class _DisputeQuery(_Paged):
    charge: StripeId | None = None
    payment_intent: StripeId | None = None


class _OneCharge(_Read):
    charge: StripeId


class _OneInvoice(_Read):
    invoice: StripeId


class _OneSubscription(_Read):
    subscription: StripeId


class _OneDispute(_Read):
    dispute: StripeId


class _OneCoupon(_Read):
    coupon: CouponId


def _on_account(kind: Kind, gate: Gate, caller: Caller, asked: _Read) -> Gate:
    return gate_to_read(gate, caller, kind.path, asked.account, f"{kind.noun}s")


def _list(
    kind: Kind, model: type[_Paged], gate: Gate, caller: Caller, arguments: JsonObject
) -> Result:
    asked = parse_params(model, arguments, form=False)
    query = asked.model_dump(exclude_none=True, exclude={"account"})
    page = read_for_agent(_on_account(kind, gate, caller, asked), kind.path, query)
    found, more = page.get("data"), bool(page.get("has_more"))
    data: list[Json] = [kind.brief(item) for item in found] if isinstance(found, list) else []
    shown, cut = fitted({"object": "list", "has_more": more, "data": data})
    rest = " For older ones, give the last id as `starting_after`." if more else ""
    return Result(f"{plural(len(data), kind.noun)}, newest first.{cut or rest}", shown)


def _get(
    kind: Kind, model: type[_Read], gate: Gate, caller: Caller, arguments: JsonObject
) -> Result:
    asked = parse_params(model, arguments, form=False)
    wanted = getattr(asked, kind.noun)
    found = read_for_agent(
        _on_account(kind, gate, caller, asked), f"{kind.path}/{quote(wanted, safe='')}", {}
    )
    shown, cut = fitted(kind.brief(found, in_detail=True))
    return Result(f"{kind.noun.capitalize()} {wanted}. Its amounts are in minor units.{cut}", shown)


def _listing(kind: Kind, model: type[_Paged], description: str) -> Tool:
    return Tool(
        name=f"list_{kind.noun}s",
        description=description,
        schema=partial(schema_of, model),
        run=partial(_list, kind, model),
        shown=kind.readable,
        read_only=True,
    )


def _getting(kind: Kind, model: type[_Read], description: str) -> Tool:
    return Tool(
        name=f"get_{kind.noun}",
        description=description,
        schema=partial(schema_of, model),
        run=partial(_get, kind, model),
        shown=kind.readable,
        read_only=True,
    )


READ_TOOLS = [
    _listing(CUSTOMER, _CustomerQuery, "Find a customer by email address, or list the newest."),
    _listing(CHARGE, _ChargeQuery, "List charges, newest first. Amounts are in minor units."),
    _getting(CHARGE, _OneCharge, "Read one charge, with how much of it has been refunded."),
    _listing(REFUND, _RefundQuery, "List refunds, whoever made them. Amounts are in minor units."),
    _listing(INVOICE, _InvoiceQuery, "List invoices, newest first. Amounts are in minor units."),
    _getting(
        INVOICE,
        _OneInvoice,
        "Read one invoice, with its first lines, what is still owed and what credit notes have "
        "taken off. A refund made without a credit note shows only on the charge.",
    ),
    _listing(SUBSCRIPTION, _SubscriptionQuery, "List subscriptions, with their items' prices."),
    _getting(
        SUBSCRIPTION,
        _OneSubscription,
        "Read one subscription: its prices, when its period ends, and whether it is set to cancel.",
    ),
    _listing(DISPUTE, _DisputeQuery, "List disputes, open or closed. Amounts are in minor units."),
    _getting(DISPUTE, _OneDispute, "Read one dispute, with its reason and when evidence is due."),
    _listing(COUPON, _Paged, "List coupons. Only one that is `valid` can be given."),
    _getting(COUPON, _OneCoupon, "Read one coupon: what it takes off, and for how long."),
]
