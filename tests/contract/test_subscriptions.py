"""What Stripe does when a subscription is canceled or discounted."""

import pytest

from tests.contract.account import ids, replayed

# Of a $30.00 month that has only just begun.
NEARLY_ALL = pytest.approx(-3000, abs=5)


@pytest.fixture
def path(stripe, customer):
    return f"/v1/subscriptions/{stripe.subscribe(customer)}"


def pending(stripe, customer):
    items = stripe.list("/v1/invoiceitems", customer=customer, pending="true")
    return [item["amount"] for item in items]


def test_a_subscriptions_item_has_its_price_and_period(stripe, path):
    [item] = stripe.get(path)["items"]["data"]

    assert (item["price"]["unit_amount"], item["price"]["recurring"]["interval"]) == (3000, "month")
    assert item["current_period_end"] - item["current_period_start"] >= 28 * 24 * 3600


def test_an_invoice_preview_is_the_most_that_a_cancellation_credits(stripe, customer, path):
    details = {"cancel_now": "true", "proration_behavior": "create_prorations"}
    named = {"subscription": stripe.get(path)["id"], "subscription_details": details}

    [line] = stripe.post("/v1/invoices/create_preview", **named)["lines"]["data"]
    stripe.call("DELETE", path, prorate="true")

    [credit] = pending(stripe, customer)
    assert line["parent"]["subscription_item_details"]["proration"]
    assert line["amount"] <= credit == NEARLY_ALL


def test_a_cancellation_credits_nothing_unless_asked(stripe, customer, path):
    assert (stripe.call("DELETE", path).status_code, pending(stripe, customer)) == (200, [])


def test_a_prorated_cancellation_leaves_a_pending_credit(stripe, customer, path):
    stripe.call("DELETE", path, prorate="true")

    assert pending(stripe, customer) == [NEARLY_ALL]


def test_a_final_invoice_takes_in_the_credit(stripe, customer, path):
    ended = stripe.call("DELETE", path, prorate="true", invoice_now="true").json()

    assert stripe.get(f"/v1/invoices/{ended['latest_invoice']}")["total"] == NEARLY_ALL
    assert pending(stripe, customer) == []


def test_a_cancellation_keeps_its_comment_and_a_second_is_refused(stripe, path, key):
    comment = {"cancellation_details": {"comment": key}}

    first, again = (stripe.call("DELETE", path, key=key, **comment) for _ in range(2))

    after = stripe.get(path)
    assert (first.status_code, again.status_code, replayed(again)) == (200, 404, False)
    assert (after["status"], after["cancellation_details"]["comment"]) == ("canceled", key)


def test_ending_with_the_period_credits_nothing(stripe, customer, path):
    after = stripe.post(path, cancel_at_period_end="true")

    assert after["cancel_at"] == after["items"]["data"][0]["current_period_end"]
    assert (after["status"], pending(stripe, customer)) == ("active", [])


def test_ending_before_the_period_does_is_prorated_by_default(stripe, customer, path):
    [item] = stripe.get(path)["items"]["data"]

    stripe.post(path, cancel_at=(item["current_period_start"] + item["current_period_end"]) // 2)

    assert pending(stripe, customer) == [pytest.approx(-1500, abs=5)]


def test_new_discounts_replace_the_old_and_name_their_coupon(stripe, path):
    coupons = ids(
        stripe.post("/v1/coupons", percent_off=off, duration="forever") for off in (5, 10)
    )

    for coupon in coupons:
        stripe.post(path, discounts=[{"coupon": coupon}])

    [discount] = stripe.get(path, expand=["discounts"])["discounts"]
    assert discount["source"]["coupon"] == coupons[1]


def test_an_update_adds_to_the_metadata(stripe, path):
    stripe.post(path, metadata={"a": "1"})

    assert stripe.post(path, metadata={"b": "2"})["metadata"] == {"a": "1", "b": "2"}


def test_an_invoice_preview_takes_a_coupon_off_pending_items_too(stripe, customer, path):
    named = {"subscription": stripe.get(path)["id"]}
    stripe.post("/v1/invoiceitems", customer=customer, amount=1000, currency="usd", **named)
    half = [{"coupon": stripe.post("/v1/coupons", percent_off=50, duration="once")["id"]}]

    totals = [
        stripe.post("/v1/invoices/create_preview", **named, **more)["total"]
        for more in ({}, {"discounts": half})
    ]

    assert (totals, stripe.get(path)["discounts"]) == ([4000, 2000], [])


def test_ending_before_the_period_does_and_then_at_once_deletes_the_proration(
    stripe, customer, path
):
    [item] = stripe.get(path)["items"]["data"]
    stripe.post(path, cancel_at=(item["current_period_start"] + item["current_period_end"]) // 2)
    [made] = stripe.list("/v1/invoiceitems", customer=customer, pending="true")

    stripe.call("DELETE", path)

    assert made["proration"] and path.endswith(
        made["parent"]["subscription_details"]["subscription"]
    )
    assert pending(stripe, customer) == []
