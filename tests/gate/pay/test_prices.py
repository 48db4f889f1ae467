"""What a coupon or a cancellation is taken to cost, against what Stripe then bills."""

import pytest

from chalicelib.domain.text import DAY
from chalicelib.sandbox.stripe.subscriptions import item_of
from tests.support import billing
from tests.support.world import codes, request_in

FREE_ONCE = {"percent_off": 100, "duration": "once"}


@pytest.fixture
def plan(world):
    """$20 a month."""
    billing.use_billing(world)
    return world.books.add_subscription(world.customer, 2000)


def discount(world, plan, *kept, **terms):
    made = world.books.add_coupon(**terms)["id"]
    discounts = [*({"discount": each} for each in kept), {"coupon": made}]
    return world.submit("discount", subscription=plan["id"], discounts=discounts)


def cancel(world, plan, **params):
    return world.submit("cancellation", subscription=plan["id"], **params)


def pending(world, plan, amount, proration=False):
    return world.books.add_invoice_item(
        world.customer, amount, subscription=plan["id"], proration=proration
    )


def test_a_coupon_costs_what_stripe_takes_off_pending_items_too(world, plan):
    pending(world, plan, 200000)

    held = discount(world, plan, **FREE_ONCE).json
    assert (held["status"], held["amount"], world.stripe.writes) == ("held", 202000, [])

    world.approve(held["id"])
    world.clock.advance(32 * DAY)
    world.books.catch_up()
    invoice = world.books.find("invoice", plan["latest_invoice"])
    assert (invoice["subtotal"], invoice["total"]) == (202000, 0)


def test_a_pending_proration_takes_no_discount(world, plan):
    pending(world, plan, 500000, proration=True)

    assert discount(world, plan, **FREE_ONCE).json["amount"] == 2000
    assert len(world.stripe.writes) == 1


@pytest.mark.parametrize("action", [lambda w, p: discount(w, p, **FREE_ONCE), cancel])
@pytest.mark.parametrize("feature", ["current_trial", "schedule", "pending_update"])
def test_a_plan_whose_price_will_change_is_not_priced(world, plan, action, feature):
    owner = item_of(plan) if feature == "current_trial" else plan
    owner[feature] = "sub_sched_1" if feature == "schedule" else {"expires_at": 1}

    assert (codes(action(world, plan)), world.stripe.writes) == (["NOT_PRICED"], [])


def test_no_reviewer_is_asked_for_a_later_end_that_a_schedule_forbids(world, plan):
    plan["schedule"] = "sub_sched_1"

    denied = cancel(world, plan, cancel_at_period_end=True).json

    assert denied["status"] == "denied" and "sub_sched_1" in denied["next_step"]


def test_a_plain_cancellation_costs_the_prorations_that_it_deletes(world, plan):
    pending(world, plan, 84600, proration=True), pending(world, plan, -2000, proration=True)
    pending(world, world.books.add_subscription(world.customer, 100), 999, proration=True)

    held = cancel(world, plan).json

    assert (held["status"], held["amount"]) == ("held", 82600)
    assert "deletes $826.00 of prorations" in world.page(held["id"]).text
    for keeps_them in ({"invoice_now": True}, {"cancel_at_period_end": True}):
        assert cancel(world, plan, dry_run=True, **keeps_them).json["amount"] == 0


@pytest.mark.parametrize(("owed", "expected"), [(25000, []), (25001, ["LEAVES_UNSETTLED"])])
def test_a_cancellation_that_stops_the_collection_of_much_is_held(world, plan, owed, expected):
    world.books.add_invoice(world.customer, owed, paid=False, auto_advance=True)
    world.books.add_invoice(world.customer, 900000, paid=False)

    assert codes(cancel(world, plan)) == expected
    assert len(world.stripe.writes) == (not expected)


@pytest.mark.parametrize(
    ("lasts", "expected"),
    [
        ({"duration": "forever"}, ["LASTING_DISCOUNT"]),
        ({"duration": "repeating", "duration_in_months": 13}, ["LASTING_DISCOUNT"]),
        ({"duration": "repeating", "duration_in_months": 12}, []),
    ],
)
def test_a_coupon_that_outlasts_its_price_is_held(world, plan, lasts, expected):
    assert codes(discount(world, plan, percent_off=10, **lasts)) == expected
    assert len(world.stripe.writes) == (not expected)


def test_a_coupon_that_removes_another_discount_is_held(world, plan):
    half = world.books.add_coupon(percent_off=50, duration="forever")["id"]
    world.books.update_subscription(plan["id"], discounts=[{"coupon": half}])
    (had,) = plan["discounts"]

    replacing = discount(world, plan, percent_off=5, duration="once")
    world.call("POST", f"/v1/gate/requests/{replacing.json['id']}/cancel")
    world.clock.advance(2 * DAY)
    adding = discount(world, plan, had, percent_off=6, duration="once")

    assert (codes(replacing), codes(adding)) == (["REMOVES_DISCOUNT"], [])
    assert had in plan["discounts"]


def test_so_is_one_that_would_displace_the_customers_own(world, plan):
    world.books.find("customer", world.customer)["discount"] = {"id": "di_1"}

    assert codes(discount(world, plan, **FREE_ONCE)) == ["REMOVES_DISCOUNT"]


def test_the_page_says_when_a_price_is_only_a_ceiling(world, plan):
    held = discount(world, plan, amount_off=30000, currency="usd", duration="once").json

    assert held["amount"] == 30000
    assert "only a ceiling: as things stand, $20.00 comes off" in world.page(held["id"]).text


def test_a_coupon_for_a_plan_that_is_about_to_end_is_priced_as_if_it_went_on(world, plan):
    world.books.update_subscription(plan["id"], cancel_at_period_end=True)

    done = discount(world, plan, **FREE_ONCE).json

    assert (done["status"], done["amount"]) == ("executed", 2000)


def test_a_coupon_that_stripe_would_refuse_is_denied(world, plan):
    denied = discount(world, plan, **FREE_ONCE, redeem_by=world.gate.now() - 1)

    assert (codes(denied), world.stripe.writes) == (["NOT_POSSIBLE"], [])


@pytest.mark.parametrize("kind", ["cancellation", "call"])
def test_what_has_no_amount_is_bounded_by_count(world, kind):
    world.bind("billing")

    def ask():
        customer = world.books.add_customer()["id"]
        if kind == "cancellation":
            return cancel(world, world.books.add_subscription(customer, 8300))
        return world.call("POST", f"/v1/customers/{customer}", data={"email": "a@example.com"})

    replies = [ask() for _ in range(22)]
    assert len(world.stripe.writes) == 20
    assert [codes(reply) for reply in replies[20:]] == [["DAILY_COUNT_EXCEEDED"]] * 2
    assert world.refund(100).status_code == 200

    world.clock.advance(DAY + 1)
    assert ask().status_code == 200


def test_an_agent_that_may_do_none_of_those_has_no_such_budget(world):
    assert world.gate.policies["default"].budgets == []
    assert request_in(world.submit())["status"] == "executed"


@pytest.mark.parametrize(
    ("amount", "proration", "asked", "words"),
    [
        (-82600, True, {}, "deletes a credit of $826.00"),
        (82600, True, {"prorate": True}, "leaves $826.00 of pending items"),
        (82600, False, {}, "leaves $826.00 of pending items"),
    ],
)
def test_so_is_one_that_strands_what_is_pending(world, plan, amount, proration, asked, words):
    pending(world, plan, amount, proration)

    held = cancel(world, plan, **asked)

    assert (codes(held), world.stripe.writes) == (["LEAVES_UNSETTLED"], [])
    assert words in world.page(held.json["id"]).text
