"""A request's receipts, told as its story."""

from dataclasses import dataclass

from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.log.receipts import GATE, STRIPE, Receipt
from chalicelib.gate.core.context import Gate
from chalicelib.gate.present.wording import METHODS
from chalicelib.gate.query.requests import read_receipts, sealed_among

_EVENTS = {
    "held": "Held for review",
    "reviewed": "Approved, and waiting for another approval",
    "revised": "Judged again, since things had changed",
    "hold_escalated": "Escalated to more approvers",
    "canceled": "Withdrawn",
    "executing": "Allowed by the policy",
    "unknown": "Stripe did not confirm it",
    "escalated": "Reviewers were asked to settle it",
    "executed": "Made",
    "progressed": "Stripe has confirmed more of it",
    "paid_again": "A second payment for it turned up",
    "paid_once": "One of its two payments failed",
}


@dataclass(frozen=True, slots=True)
class Step:
    what: str
    who: str
    receipt: Receipt
    sealed: bool


def timeline(gate: Gate, request_id: str) -> list[Step]:
    receipts = read_receipts(gate, request_id)
    sealed = sealed_among(gate, receipts)
    return [Step(_what(each), _who(each), each, each.link in sealed) for each in receipts]


def _what(receipt: Receipt) -> str:
    event = receipt.event.removeprefix("request.")
    if event == "rejected" and receipt.content.get("replaced_by"):
        return "Replaced by a request for less"
    if event in ("executing", "allowed") and receipt.content.get("reviews"):
        return "Approved"
    if event in ("executing", "allowed") and receipt.content.get("mode") == Mode.OBSERVE:
        return "Let through, in observe mode"
    what = _EVENTS.get(event, event.capitalize())
    by_a_person = receipt.by not in (GATE, STRIPE)
    unchecked = by_a_person and receipt.content.get("stripe_searched") is False
    return f"{what}, though Stripe could not be searched" if unchecked else what


def _who(receipt: Receipt) -> str:
    by = receipt.by
    if by in (GATE, STRIPE):
        return "The gate" if by == GATE else "Stripe"
    return f"{by.name}, {METHODS[by.method]}" if by.method in METHODS else by.name
