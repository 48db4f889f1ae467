"""A status says what Stripe shows, and `unknown` where that cannot be told."""

import pytest

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.pay.resolve import resolve
from chalicelib.sandbox.stripe.api import Call, Fault
from tests.support import billing
from tests.support.visitor import Visitor
from tests.support.world import OPERATOR


def in_doubt(world, ask):
    """Stripe answered 500, and has done nothing yet."""
    world.stripe.faults.append(Fault.FAIL_EARLY)
    asked = ask().json
    if asked["status"] == "held":
        world.approve(asked["id"])
    assert world.status(asked["id"]) == "unknown"
    return asked["id"]


def say(world, request_id, status, *more, **options):
    return resolve(world.gate.within(), request_id, Status(status), OPERATOR, *more, **options)


def made_after_all(world, request_id):
    call = world.gate.read(records.request(request_id)).call
    assert world.stripe.answer(Call(call.method, call.path, call.params)).status == 200


def events_for(world, request_id):
    world.sweep()
    pushes = world.topic.of_type("gate_request.updated")
    return [push.message for push in pushes if push.attributes["request"] == request_id]


@pytest.mark.parametrize("arrange", [billing.note, billing.void, billing.coupon, billing.cancel])
def test_nobody_can_call_made_what_stripe_shows_was_not(world, arrange):
    billing.use_billing(world)
    ask = arrange(world.books, world.customer)
    request = in_doubt(world, lambda: ask.by_json(world))

    with pytest.raises(InvalidInputError, match="Stripe was searched"):
        say(world, request, "executed")

    assert world.status(request) == "unknown"


def test_a_payment_outside_stripe_is_recorded_as_that(world):
    request, reviewer = in_doubt(world, world.submit), Visitor(world).sign_in()
    screen = reviewer.open(f"/requests/{request}")

    assert "give its id" in reviewer.press(screen, "It was made").text
    assert world.status(request) == "unknown"

    assert "was not made at Stripe" in reviewer.press(screen, "It was paid outside Stripe").text
    assert world.receipts(request)[-1]["outside_stripe"] is True


@pytest.mark.parametrize("order", [1, -1], ids=["by hand first", "the gate's first"])
def test_a_request_that_was_paid_twice_says_so_until_both_have_failed(world, order):
    request = in_doubt(world, world.submit)
    by_hand = world.books.refund(world.charge, amount=24000)["id"]
    say(world, request, "executed", by_hand)
    made_after_all(world, request)
    world.deliver_events()
    own = world.books.all("refund")[-1]["id"]

    seen = world.request(request)
    assert (seen["paid_again"], "paid twice" in seen["next_step"]) == (own, True)
    assert own in events_for(world, request)[-1]

    first, second = [by_hand, own][::order]
    world.books.fail_later(first)
    world.deliver_events()
    seen = world.request(request)
    assert (seen["status"], seen["result"]["id"], seen["paid_again"]) == ("executed", second, None)
    assert world.submit(dry_run=True).json["status"] == "held"

    world.books.fail_later(second)
    world.deliver_events()
    assert (world.status(request), world.refunded()) == ("failed", 0)


def test_an_agent_hears_that_a_notes_refund_failed(world):
    billing.use_billing(world)
    request = billing.note(world.books, world.customer).by_json(world).json["id"]

    world.books.fail_later(world.books.all("refund")[0]["id"])
    world.deliver_events()

    assert '"refund_failed": true' in events_for(world, request)[-1]
    assert "Refund failed" in Visitor(world).sign_in().open("/activity").text
    world.clock.advance(2 * DAY)
    facts = world.receipts(world.submit(amount=100).json["id"])[0]["facts"]
    assert (facts["customer.returned_30d"], facts["customer.unreviewed_30d"]) == (0, 0)


def test_lists_do_not_call_paid_a_refund_that_waits_for_the_customer(world):
    world.books.next_refund_status = "requires_action"
    world.submit()
    world.submit()

    reviewer = Visitor(world).sign_in()
    for page in ("/activity", ""):
        assert "Pending" in reviewer.open(page).text and "Paid" not in reviewer.open(page).text


@pytest.mark.parametrize("arrange", [billing.void, billing.concede])
@pytest.mark.parametrize("maker", [0, 1])
def test_of_two_changes_in_doubt_neither_takes_the_credit(world, arrange, maker):
    billing.use_billing(world)
    ask = arrange(world.books, world.customer)
    first = in_doubt(world, lambda: ask.by_json(world))
    say(world, first, "failed")
    both = [first, in_doubt(world, lambda: ask.by_json(world))]

    made_after_all(world, both[maker])
    world.deliver_events()
    world.sweep(after=10 * MINUTE, times=2)
    assert [world.status(name) for name in both] == ["unknown"] * 2
    assert any(first in mail.subject and "Needs a person" in mail.subject for mail in world.mail)

    say(world, both[1 - maker], "failed"), say(world, both[maker], "executed")
    world.sweep(after=DAY, times=2)
    assert [world.status(name) for name in both] == ["executed", "failed"][:: 1 - 2 * maker]


def test_a_change_whose_tag_may_have_been_replaced_is_unknown_and_never_sent_again(world):
    billing.use_billing(world)
    ask = billing.coupon(world.books, world.customer)
    first = in_doubt(world, lambda: ask.by_json(world))
    say(world, first, "failed")
    made_after_all(world, first)
    world.approve(ask.by_json(world).json["id"])
    sent = len(world.stripe.writes)

    world.sweep(after=10 * MINUTE, times=3)
    assert (world.status(first), len(world.stripe.writes)) == ("unknown", sent)

    say(world, first, "failed")
    world.sweep(after=DAY, times=2)
    assert world.status(first) == "failed"


def test_an_older_tag_casts_no_doubt(world):
    billing.use_billing(world, disable=["REMOVES_DISCOUNT", "DUPLICATE_REPEAT"])
    ask = billing.coupon(world.books, world.customer)
    ask.by_json(world)
    world.clock.advance(2 * DAY)
    second = in_doubt(world, lambda: ask.by_json(world))
    say(world, second, "failed")

    world.sweep(after=10 * MINUTE, times=2)

    assert world.status(second) == "failed"


def test_a_cancellation_that_a_person_finished_by_hand_can_be_called_made(world):
    billing.use_billing(world)
    ask = billing.cancel(world.books, world.customer)
    request = in_doubt(world, lambda: ask.by_json(world))
    world.books.cancel_subscription(ask.body["subscription"], prorate=True)

    assert say(world, request, "executed").status == "executed"


def test_a_void_by_hand_does_not_make_a_failed_one_executed(world):
    billing.use_billing(world)
    ask = billing.void(world.books, world.customer)
    request = in_doubt(world, lambda: ask.by_json(world))
    say(world, request, "failed")
    world.sweep(after=3 * DAY)

    world.books.void_invoice(ask.body["invoice"])
    world.sweep(after=HOUR)

    assert world.status(request) == "unknown"


def test_a_notes_failed_refund_is_no_reason_not_to_refund(world):
    billing.use_billing(world)
    ask = billing.note(world.books, world.customer)
    ask.by_json(world)
    world.books.fail_later(world.books.all("refund")[0]["id"])
    world.deliver_events()

    again = world.submit(charge=None, invoice=ask.body["invoice"], amount=5000).json

    assert again["status"] == "executed", again
