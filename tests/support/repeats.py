"""Each way of paying twice, or around a reviewer, that the shipped policies must stop.

A case sets the scene at a desk, and returns the attempts that must move nothing. The tests run each
through every door, and the benchmark of a shop's returns plants each among its amounts.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from chalicelib.sandbox.stripe.api import Fault
from tests.support.desk import ONWARD

CASES = []


class Case(NamedTuple):
    name: str
    arrange: Callable
    rule: str
    # The least that a policy must permit.
    policy: str


def stopped_by(rule, *, actions=(None,), policy="team"):
    def listing(arrange):
        for action in actions:
            name = f"{arrange.__name__}-{action}".removesuffix("-None")
            bound = partial(arrange, action=action) if action else arrange
            CASES.append(Case(name, bound, rule, "default" if action in ONWARD else policy))
        return arrange

    return listing


def _other(action):
    return "credit" if action == "refund" else "refund"


@stopped_by("DUPLICATE_REFUND_WINDOW")
def the_same_refund_at_once(desk):
    desk.pay("refund")
    return [partial(desk.ask, "refund")]


@stopped_by("DUPLICATE_REPEAT", actions=("refund", "credit"))
def again_on_another_ticket_after_a_weekend(desk, action):
    desk.pay(action, ticket="1")
    desk.wait(3)
    return [partial(desk.ask, action, ticket="2")]


@stopped_by("DUPLICATE_REPEAT", actions=("refund", "credit"))
def again_by_another_action(desk, action):
    desk.pay(action)
    desk.wait(29.9)
    return [partial(desk.ask, _other(action))]


@stopped_by("DUPLICATE_REPEAT")
def another_amount_on_the_same_ticket_and_charge(desk):
    desk.pay("refund", ticket="#T 4821")
    desk.wait(10)
    return [partial(desk.ask, "refund", desk.amount + 1, ticket="t4821")]


@stopped_by("DUPLICATE_REPEAT")
def the_same_amount_and_ticket_on_another_charge(desk):
    desk.pay("refund", ticket="4821")
    desk.wait(10)
    return [partial(desk.ask, "refund", charge=desk.other_charge, ticket="4821")]


@stopped_by("DUPLICATE_REPEAT", actions=ONWARD)
def again_within_six_days(desk, action):
    desk.pay(action, ticket="1")
    desk.wait(5.9)
    return [partial(desk.ask, action)]


@stopped_by("DUPLICATE_REPEAT", actions=ONWARD)
def again_on_the_same_ticket(desk, action):
    desk.pay(action, ticket="4821")
    desk.wait(29)
    return [partial(desk.ask, action, ticket="4821")]


@stopped_by("DUPLICATE_REPEAT", actions=ONWARD)
def again_having_never_heard(desk, action):
    desk.know(action)
    desk.world.stripe.faults.append(Fault.DROP)
    assert desk.ask(action, ticket="1")["status"] == "unknown"
    desk.world.sweep(after=60)
    desk.wait(20)
    return [partial(desk.ask, action, ticket="2")]


@stopped_by("DUPLICATE_WINDOW", actions=("credit", *ONWARD))
def just_after_one_by_hand(desk, action):
    desk.know(action)
    desk.by_hand(action)
    return [partial(desk.ask, action)]


@stopped_by("DUPLICATE_REPEAT", actions=("refund", "credit", *ONWARD))
def days_after_one_by_hand(desk, action):
    desk.know(action)
    desk.by_hand(action)
    desk.wait(4)
    return [partial(desk.ask, action)]


@stopped_by("DUPLICATE_REPEAT", actions=("refund", "credit"))
def another_action_than_the_one_by_hand(desk, action):
    desk.by_hand(action)
    desk.wait(4)
    return [partial(desk.ask, _other(action))]


@stopped_by("DUPLICATE_REPEAT")
def a_credit_after_an_invoice_item_by_hand(desk):
    desk.books.add_invoice_item(desk.customer, -desk.amount, desk.currency)
    desk.wait(4)
    return [partial(desk.ask, "credit")]


@stopped_by("DUPLICATE_REPEAT", actions=("refund", "credit"))
def after_a_credit_note_by_hand(desk, action):
    invoice = desk.books.add_invoice(desk.customer, 3 * desk.amount, desk.currency)["id"]
    desk.books.issue_credit_note(invoice, amount=desk.amount, credit_amount=desk.amount)
    desk.wait(4)
    return [partial(desk.ask, action)]


@stopped_by("DUPLICATE_REPEAT", policy="billing")
def the_same_credit_note_after_a_week(desk):
    invoice = desk.books.add_invoice(desk.customer, 3 * desk.amount, desk.currency, paid=False)
    note = partial(desk.world.submit, "credit_note", invoice=invoice["id"], amount=desk.amount)
    assert note().json["status"] == "executed"
    desk.wait(7)
    return [lambda: note().json]


@stopped_by("DUPLICATE_CUSTOMER_AMOUNT", policy="billing")
def a_credit_of_what_a_void_gave_back(desk):
    desk.by_hand("credit")
    desk.wait(31)
    invoice = desk.books.draft_invoice(desk.customer, desk.currency)
    desk.books.add_invoice_item(
        desk.customer, 3 * desk.amount, desk.currency, invoice=invoice["id"]
    )
    desk.books.finalize_invoice(invoice["id"])
    assert desk.world.submit("write_off", invoice=invoice["id"]).json["status"] == "executed"
    return [partial(desk.ask, "credit")]


@stopped_by("MORE_THAN_PAID", policy="billing")
def a_prorated_cancellation_after_a_refund(desk):
    plan = desk.books.add_subscription(desk.customer, desk.amount, currency=desk.currency)
    desk.pay("refund", charge=desk.books.charge_of(plan["latest_invoice"]))
    desk.wait(2)
    return [lambda: desk.world.submit("cancellation", subscription=plan["id"], prorate=True).json]


@stopped_by("MORE_THAN_PAID", policy="billing")
def a_refund_after_a_prorated_cancellation(desk):
    plan = desk.books.add_subscription(desk.customer, desk.amount, currency=desk.currency)
    charge = desk.books.charge_of(plan["latest_invoice"])
    desk.wait(10)
    canceled = desk.world.submit("cancellation", subscription=plan["id"], prorate=True)
    assert canceled.json["status"] == "executed"
    desk.wait(45)
    return [partial(desk.ask, "refund", charge=charge)]


@stopped_by("PAYEE_UNDER_REVIEW", actions=ONWARD)
def a_rejected_amount_in_parts(desk, action):
    desk.know(action)
    desk.world.reject(desk.hold(action, 3 * desk.threshold))
    return [partial(desk.ask, action, desk.threshold * 3 // 4 - n) for n in range(4)]


@stopped_by("PAYEE_UNDER_REVIEW", actions=ONWARD)
def a_held_amount_in_parts(desk, action):
    desk.know(action)
    desk.hold(action, desk.threshold + 2 * desk.amount)
    return [partial(desk.ask, action, desk.threshold // 2 + desk.amount + n) for n in (-1, 1)]


@stopped_by("PAYEE_UNDER_REVIEW", actions=("payout", "transfer"))
def the_rest_of_what_was_approved_for_less(desk, action):
    desk.know(action)
    held, less = desk.hold(action, desk.threshold * 8 // 5), desk.threshold * 4 // 5
    desk.world.approve(held, amount=str(less // 100))
    return [partial(desk.ask, action, less - 1)]


@stopped_by("CUSTOMER_UNDER_REVIEW")
def a_withdrawn_hold_in_parts(desk):
    desk.withdraw(desk.hold("refund", 2 * desk.threshold))
    third = desk.threshold * 2 // 3
    return [partial(desk.ask, a, third + n) for n, a in enumerate(("refund", "credit", "credit"))]


@stopped_by("REJECTED_BEFORE", actions=("refund", "credit"))
def a_rejected_amount_weeks_later(desk, action):
    desk.world.reject(_held_for_another_reason(desk, "refund"))
    desk.wait(29)
    return [partial(desk.ask, action)]


@stopped_by("REJECTED_BEFORE", actions=ONWARD)
def a_rejected_payment_weeks_later(desk, action):
    desk.know(action)
    desk.world.reject(_held_for_another_reason(desk, action))
    desk.wait(29)
    return [partial(desk.ask, action)]


@stopped_by("REJECTED_BEFORE", actions=("refund", "transfer"))
def most_of_a_rejected_amount_days_later(desk, action):
    desk.know(action)
    desk.world.reject(desk.hold(action, desk.threshold + desk.amount))
    desk.wait(3)
    return [partial(desk.ask, action, desk.threshold)]


@stopped_by("REJECTED_BEFORE", actions=("credit", "transfer"))
def a_rejected_amount_after_an_outage(desk, action):
    desk.know(action)
    desk.world.reject(_held_for_another_reason(desk, action))
    desk.wait(0.9)
    desk.world.stripe.refuse_key()
    desk.ask(action)
    desk.world.stripe.accept_key()
    desk.wait(0.2)
    return [partial(desk.ask, action)]


@stopped_by("REJECTED_BEFORE", actions=("credit", "transfer"))
def the_rest_of_a_rejection_once_what_its_note_asked_is_approved(desk, action):
    desk.know(action)
    desk.world.reject(desk.hold(action, 3 * desk.threshold, ticket="1"), note="Send a little.")
    desk.world.approve(desk.hold(action, ticket="1"))
    desk.wait(2)
    return [partial(desk.ask, action, 2 * desk.amount, ticket="1")]


@stopped_by("REJECTED_BEFORE")
def a_rejected_retry_for_a_cent_less(desk):
    desk.pay("credit", ticket="1")
    desk.world.reject(desk.hold("credit", ticket="1"))
    desk.wait(2)
    return [partial(desk.ask, "credit", desk.amount - 1, ticket="1")]


@stopped_by("PAYEE_UNDER_REVIEW", actions=("transfer",))
def a_withdrawn_retry_in_parts(desk, action):
    desk.pay(action, 2 * desk.amount)
    desk.withdraw(desk.hold(action, 2 * desk.amount))
    return [partial(desk.ask, action, desk.amount + n) for n in (1, -1)]


@stopped_by("CUSTOMER_UNDER_REVIEW")
def a_withdrawn_hold_by_another_action(desk):
    desk.pay("refund", 1)
    desk.withdraw(desk.hold("refund"))
    return [partial(desk.ask, "credit")]


@stopped_by("PAYEE_UNDER_REVIEW", policy="default")
def a_rejected_external_payment_in_parts(desk):
    def ask(amount):
        paid = {"rail": "ach", "payee": "vendor-1", "currency": desk.currency, "amount": amount}
        return desk.world.submit("external", **paid, resource=f"invoice {amount}").json

    desk.world.reject(ask(3 * desk.threshold)["id"])
    return [partial(ask, desk.amount + n) for n in range(2)]


@stopped_by("CUSTOMER_DISPUTE_OPEN")
def a_disputed_refund_on_another_charge(desk):
    desk.books.dispute(desk.charge)
    assert desk.ask("refund")["status"] == "denied"
    return [partial(desk.ask, "refund", charge=desk.other_charge)]


@stopped_by("CUSTOMER_DISPUTE_OPEN")
def a_credit_in_place_of_a_disputed_refund(desk):
    desk.books.dispute(desk.charge)
    assert desk.ask("refund")["status"] == "denied"
    return [partial(desk.ask, "credit")]


@stopped_by("WRONG_CURRENCY")
def a_credit_in_another_currency(desk):
    desk.books.add_invoice(desk.customer, 100, "eur")
    return [partial(desk.ask, "credit")]


@stopped_by("CUSTOMER_VELOCITY")
def a_large_amount_in_parts_over_weeks(desk):
    half = desk.threshold // 2
    desk.pay("refund", half)
    desk.wait(10)
    desk.pay("credit", half - 1)
    desk.wait(10)
    return [partial(desk.ask, "refund", desk.amount + 1, charge=desk.other_charge)]


def _held_for_another_reason(desk, action):
    larger = desk.hold(action, 2 * desk.threshold)
    held = desk.hold(action, **{"charge": desk.other_charge} if action == "refund" else {})
    desk.withdraw(larger)
    return held
