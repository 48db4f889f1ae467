"""How many calls to Stripe a payment makes, and how many of them it waits for in a row."""

import pytest

from tests.support import billing
from tests.support.desk import ONWARD, Desk
from tests.support.faults import watching


def calls_and_depth(world, ask):
    """Each call takes one tick, and those that are made side by side begin on the same one."""
    ticks, before = [0], len(world.stripe.calls)

    def side_by_side(parts):
        began, ends = ticks[0], []
        for part in parts:
            ticks[0] = began
            part()
            ends.append(ticks[0])
        ticks[0] = max(ends, default=began)

    def around(name, _, call):
        ticks[0] += name == "stripe.send"
        return call()

    world.change_gate(side_by_side=side_by_side)
    with watching(world, around):
        assert ask()["status"] == "executed"
    return len(world.stripe.calls) - before, ticks[0]


@pytest.mark.parametrize("named", ["charge", "payment_intent"])
def test_a_refund_for_a_customer_with_no_credit_balance_makes_two_calls(world, named):
    world.books.refund(world.charge, amount=100)
    world.clock.advance(2 * 86400)
    charge = world.books.objects[world.charge]
    body = {"charge": None, named: charge["id"] if named == "charge" else charge[named]}

    assert calls_and_depth(world, lambda: world.submit(**body).json) == (2, 2)


@pytest.mark.parametrize("kind", ["refund", "invoice's refund", "credit", "invoice item"])
def test_no_refund_or_credit_waits_for_more_than_three_in_a_row(world, kind):
    desk = Desk(world)
    invoice = world.books.add_invoice(desk.customer, 9000)["id"]
    for charge in (desk.charge, world.books.charge_of(invoice)):
        world.books.dispute(charge, "won")
    desk.by_hand("credit", 100)
    asks = {
        "refund": lambda: desk.ask("refund"),
        "invoice's refund": lambda: desk.ask("refund", charge=None, invoice=invoice),
        "credit": lambda: desk.ask("credit"),
        "invoice item": lambda: desk.ask("credit", invoice_item=True),
    }

    assert calls_and_depth(world, asks[kind])[1] == 3


@pytest.mark.parametrize("action", ONWARD)
def test_a_payout_a_transfer_or_a_payment_waits_for_two(world, action):
    world.use_policy(disable=["NEW_PAYEE"])

    assert calls_and_depth(world, lambda: Desk(world).ask(action))[1] == 2


@pytest.mark.parametrize("arrange", billing.EACH)
def test_no_billing_action_waits_for_more_than_five(world, arrange):
    billing.use_billing(world)
    ask = arrange(world.books, world.customer)

    assert calls_and_depth(world, lambda: ask.by_json(world).json)[1] <= 5
