"""Webhooks: late, early, twice, out of order, or not at all."""

import pytest

from chalicelib.gate.core import records
from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.stripe.api import Fault
from tests.support.actions import by_json, made, trust_payees
from tests.support.faults import intercept
from tests.support.world import codes


def spent(world):
    return world.gate.read(records.usage(AGENT)).spent("usd", world.gate.now())


def test_a_refund_that_fails_later_is_released_and_people_are_told(world):
    refund = world.submit(key="k").json
    world.books.fail_later(refund["result"]["id"])

    world.deliver_events()

    assert (world.status(refund["id"]), spent(world)) == ("failed", 0)
    (mail,) = world.mail
    assert "expired_or_canceled_card" in mail.text
    replay = world.refund(key="k")
    assert (replay.status_code, replay.json["error"]["code"]) == (402, "refund_failed")
    assert world.refund().status_code == 200


@pytest.mark.parametrize("action", ["payout", "transfer"])
def test_a_payout_that_fails_or_a_transfer_that_is_reversed_is_released(world, action):
    trust_payees(world)
    request = by_json(world, action).json["id"]
    world.books.fail_later(made(world, action)[0]["id"])

    world.deliver_events()

    assert (world.status(request), spent(world), len(world.mail)) == ("failed", 0, 1)


def test_events_twice_and_in_reverse_change_nothing_more(world):
    refund = world.submit().json
    world.books.fail_later(refund["result"]["id"])
    world.refund(100, charge=world.new_charge())

    world.events[:] = world.events[::-1] * 2
    world.deliver_events()

    assert [r["status"] for r in world.receipts(refund["id"])] == [
        "executing",
        "executed",
        "failed",
    ]
    assert (spent(world), len(world.mail)) == (100, 1)


def test_an_event_is_only_a_hint_to_read_the_object_again(world):
    refund = world.submit().json
    claim = refund["result"] | {"status": "failed"}

    world.webhook({"type": "refund.failed", "data": {"object": claim}})

    assert world.status(refund["id"]) == "executed"


def test_an_event_that_comes_before_the_reply_settles_the_request_once(world):
    with intercept(world, "stripe.send", matching="POST", after=True, do=world.deliver_events):
        reply = world.submit().json

    assert [r["status"] for r in world.receipts(reply["id"])] == ["executing", "executed"]


def test_a_late_reply_does_not_undo_a_failure_that_an_event_brought(world):
    def fail_it():
        world.books.fail_later(world.books.all("refund")[0]["id"])
        world.deliver_events()

    with intercept(world, "stripe.send", matching="POST", after=True, do=fail_it):
        reply = world.submit().json

    assert (reply["status"], spent(world)) == ("failed", 0)


def test_an_event_settles_an_unknown_before_the_sweeper_does(world):
    world.stripe.faults.append(Fault.DROP)
    lost = world.submit().json["id"]

    world.deliver_events()

    assert world.status(lost) == "executed"


def test_a_dispute_denies_the_open_holds_on_its_charge(world):
    held, elsewhere = world.held(), world.held(charge=world.new_charge())
    world.books.dispute(world.charge)

    world.deliver_events()

    assert (world.status(held), world.status(elsewhere)) == ("denied", "held")
    assert "DISPUTE_OPEN" in world.page(held).text


def test_an_outside_refund_shows_in_an_open_hold(world):
    held = world.held()
    by_hand = world.books.refund(world.charge, amount=100)["id"]

    world.deliver_events()

    request = world.request(held)
    assert request["reasons"][0]["code"] == "DUPLICATE_REFUND_WINDOW"
    assert [related["stripe_id"] for related in request["related"]] == [by_hand]
    assert [r["event"] for r in world.receipts(held)] == ["request.held", "request.revised"]


def test_news_that_removes_every_reason_does_not_release_a_hold(world):
    by_hand = world.books.refund(world.charge, amount=100)["id"]
    held = world.held(200)
    world.books.fail_later(by_hand)

    world.deliver_events()
    world.sweep()

    assert (world.status(held), world.stripe.writes) == ("held", [])
    world.approve(held)
    assert world.refunded() == 200


def test_an_outside_refund_counts_on_the_customers_next_charge(world):
    world.books.refund(world.charge, amount=24000)

    world.deliver_events()

    next_charge = world.new_charge(customer=world.customer)
    assert codes(world.refund(charge=next_charge)) == [
        "DUPLICATE_CUSTOMER_AMOUNT",
        "CUSTOMER_VELOCITY",
    ]


def test_with_no_webhook_a_failed_refund_can_still_be_made_again(world):
    world.books.fail_later(world.refund().json["id"])

    assert world.refund().status_code == 200
    assert world.refunded() == 24000


@pytest.mark.parametrize("wrong", [{"secret": "whsec_other"}, {"age": 301}, {"age": -301}])
def test_a_wrong_or_old_signature_is_refused(world, wrong):
    held = world.held()
    world.books.dispute(world.charge)

    assert world.webhook(world.events[0], **wrong).status_code == 400
    assert world.status(held) == "held"


@pytest.mark.parametrize("header", ["", "t=1", "t=x,v1=y", "v1=é,t=1798027200", "t=1,t=2,v1=a"])
def test_a_malformed_signature_is_refused(world, header):
    headers = {"Stripe-Signature": header}

    reply = world.open("POST", "/v1/gate/webhooks/stripe", data=b"\xff{}", headers=headers)

    assert reply.status_code == 400


@pytest.mark.parametrize(
    "event",
    [
        {"type": "plan.created", "data": {"object": {}}},
        {"type": "charge.refunded", "data": {"object": {"object": "charge", "id": "ch_gone"}}},
        {"type": "refund.failed", "account": "acct_1", "data": {}},
    ],
)
def test_events_about_other_things_are_acknowledged(world, event):
    assert world.webhook(event).status_code == 200


def test_stripe_is_asked_to_send_an_event_again_if_it_could_not_be_checked(world):
    world.books.dispute(world.charge)
    world.standin.answer = lambda call: None

    assert world.webhook(world.events[0]).status_code == 503


def test_a_webhook_may_be_1_mb_and_no_more(world):
    assert world.webhook({"type": "x", "pad": "x" * 1_000_000}).status_code == 200
    assert "1 MB" in world.webhook({"type": "x", "pad": "x" * 1_100_000}).json["error"]["message"]


def test_a_thin_event_about_what_the_key_may_not_read_troubles_nobody(world, caplog):
    related = {"id": world.books.payout(100, "usd")["id"], "type": "payout"}
    world.stripe.refuse_key(403, "GET /v1/payouts")

    thin = {"object": "v2.core.event", "type": "v1.payout.paid", "related_object": related}
    assert world.webhook(thin).status_code == 200
    world.sweep()

    assert (world.mail, [r for r in caplog.records if r.levelname == "ERROR"]) == ([], [])


def test_a_fees_event_settles_its_refund_although_the_charge_is_a_sellers(world):
    world.use_policy(actions=["fee_refund"])
    seller = world.books.connect("acct_1")
    fee = world.books.add_fee(seller.add_charge(10000)["id"], 1000, "acct_1")["id"]
    world.events.clear()
    world.stripe.faults.append(Fault.DROP)
    request = world.submit("fee_refund", fee=fee).json["id"]

    world.deliver_events()

    assert world.status(request) == "executed"
