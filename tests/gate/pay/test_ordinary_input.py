"""Calls as Stripe documents them reach it whole, and erase nothing."""

from urllib.parse import parse_qsl

import pytest

from chalicelib.sandbox.stripe.api import Fault
from tests.support import billing
from tests.support.world import request_in


@pytest.fixture
def plan(world):
    billing.use_billing(world)
    return world.books.add_subscription(world.customer, 2000)


def sent(world):
    (write,) = world.stripe.writes
    return dict(parse_qsl(write.params))


def test_a_payment_with_no_payment_method_charges_the_default_one(world):
    payment = {"amount": 500, "currency": "usd"}
    refused = world.submit("payment", customer=world.books.add_customer()["id"], **payment)
    world.submit("payment", customer=world.customer, **payment)

    assert (refused.status_code, refused.json["error"]["param"]) == (400, "payment_method")
    assert sent(world)["payment_method"] == "pm_card_visa"


@pytest.mark.parametrize("while_held", [False, True])
def test_a_cancellation_keeps_the_customers_own_comment(world, while_held):
    billing.use_billing(world)
    plan = world.books.add_subscription(world.customer, 20000 if while_held else 2000)
    details = {"comment": "By phone.", "feedback_option": "fbo_1"}

    def write_in_the_portal():
        plan["cancellation_details"]["comment"] = "Too dear."

    while_held or write_in_the_portal()
    asked = world.submit("cancellation", subscription=plan["id"], cancellation_details=details).json
    if while_held:
        write_in_the_portal()
        world.approve(asked["id"])

    kept = plan["cancellation_details"]
    assert kept["comment"] == f"Too dear. By phone. (Payonce {asked['id']})"
    assert (plan["status"], kept["feedback_option"]) == ("canceled", "fbo_1")


@pytest.mark.parametrize("name", ["2.50_OFF", "SPRING SALE/25%", "été?"])
def test_discounts_keep_their_numbers_and_their_names(world, plan, name):
    world.books.add_coupon(id=name, amount_off=250, currency="usd")
    world.books.add_coupon(id="TEN", percent_off=10)
    form = {"discounts[10][coupon]": name, "discounts[9][coupon]": "TEN"}

    reply = world.call("POST", f"/v1/subscriptions/{plan['id']}", data=form)

    assert reply.status_code == 200, request_in(reply)
    assert [sent(world)[f"discounts[{n}][coupon]"] for n in (0, 1)] == ["TEN", name]


def test_a_coupons_name_cannot_lead_to_another_path(world, plan):
    reply = world.submit("discount", subscription=plan["id"], discounts=[{"coupon": ".."}])

    assert (reply.status_code, world.stripe.calls) == (400, [])


def test_a_credit_note_may_credit_a_negative_line_with_its_taxes_and_metadata(world, plan):
    for amount in (5000, -1000):
        world.books.add_invoice_item(world.customer, amount)
    draft = world.books.draft_invoice(world.customer, pending_invoice_items_behavior="include")
    world.books.finalize_invoice(draft["id"])
    form = {"lines[0][metadata][why]": "late"}
    for place, line in enumerate(draft["lines"]["data"]):
        tax = {
            "amount": line["amount"] // 10,
            "taxable_amount": line["amount"],
            "tax_rate": "txr_1",
        }
        fields = {"type": "invoice_line_item", "invoice_line_item": line["id"]}
        fields |= {"amount": line["amount"]} | {f"tax_amounts][0][{n}": v for n, v in tax.items()}
        form |= {f"lines[{place}][{name}]": str(value) for name, value in fields.items()}

    reply = world.call("POST", "/v1/credit_notes", data=form | {"invoice": draft["id"]})

    assert reply.json["total"] == 4000
    assert form.items() <= sent(world).items()


def test_an_invoice_item_may_have_a_period_and_taxes(world, plan):
    ask = billing.item(world.books, world.customer)
    more = {"period[start]": "1", "period[end]": "2", "tax_behavior": "exclusive"}
    more |= {"tax_code": "txcd_1", "tax_rates[0]": "txr_1"}

    assert world.call("POST", ask.path, data=ask.form | more).status_code == 200
    assert more.items() <= sent(world).items()


def test_a_cancellation_that_is_sent_late_keeps_a_newer_comment(world, plan):
    world.stripe.faults += [Fault.RATE_LIMIT] * 4
    world.submit("cancellation", subscription=plan["id"])
    plan["cancellation_details"]["comment"] = "Too dear."

    world.sweep(after=60)

    assert (plan["status"], plan["cancellation_details"]["comment"][:9]) == (
        "canceled",
        "Too dear.",
    )
