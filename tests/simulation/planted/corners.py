"""Corners of the stories, which would take many histories to reach by chance."""

from functools import partial

from chalicelib.domain.text import DAY
from tests.simulation import errands
from tests.simulation.cast import (
    agents,
    billing,
    calls,
    cards,
    finance,
    groups,
    lists,
    repeats,
    slack,
    staff,
    stripe,
)
from tests.simulation.channels import Connection
from tests.simulation.policies import SELLER
from tests.simulation.stories import clicks


def one_refund_twice(run):
    _race(run, *[_refund(run, 10000)] * 2)


def the_last_of_the_cap(run):
    _race(run, _refund(run, 23000), _refund(run, 24000))


def the_last_of_a_budget(run):
    finance.add_budgets(run)
    run.latency = 0.3
    for at, name in [(40, "billing"), (60, "billing"), (60, "support")]:
        run.enter(_asking(run, _refund(run, 20000), name), at)


def a_budget_after_payments(run):
    refunds = [_asking(run, _refund(run, 20000), name) for name in ("billing", *run.keys)]
    _in_turn(run, *refunds[:2], finance.add_budgets, *[staff.sweeper] * 2, refunds[2], seconds=300)


def a_counted_payment_fails(run):
    _in_turn(run, finance.add_budgets, finance.spender, stripe.bank_failure, seconds=40)


def two_holds_for_a_customer(run):
    run.enter(slack.two_holds, 0)
    for _ in range(4):
        run.enter(staff.reviewer, 20)


def approving_less(run):
    run.latency = 0.3
    _in_turn(run, _asking(run, _refund(run, 30000)), partial(staff.reviewer, less_share=1))


def two_messages_for_a_customer(run):
    run.connection = Connection()
    _in_turn(run, slack.two_holds, *[partial(slack.clicker, delays=(0,))] * 3)


def a_purchase_in_a_freeze(run):
    run.latency = 0.03
    _in_turn(run, staff.freeze, cards.shopper)


def a_purchase_after_cards_are_dropped(run):
    run.latency = 0.03
    _in_turn(run, cards.shopper, cards.drop_cards, seconds=12)


def observed_in_a_freeze(run):
    _in_turn(run, staff.start_observing, staff.freeze, agents.agent)


def a_retry_loop(run):
    run.own_errands = [_refund(run, 30000)]
    run.enter(agents.retry_loop, 0)


def a_note_and_a_refund(run):
    note = errands.credit_note(run.books, run.customer, 10000)
    _race(run, note, {"action": "refund", "invoice": note["invoice"], "amount": 5000})


def one_delete(run):
    _race(run, errands.cancel_at_once(run.books, run.customer, 10000))


def one_void(run):
    _race(run, errands.void(run.books, run.customer, 10000))


def one_refund(run):
    _race(run, _refund(run, 10000))


def one_reversal(run):
    _race(run, errands.transfer_reversal(run.books, run.customer, 10000))


def payouts_of_a_seller(run):
    run.open_books(SELLER)
    _race(run, *[{"action": "payout", "amount": 10000, "currency": "usd"}] * 2)


def observed_then_enforced(run):
    credit = {"action": "credit", "customer": run.customer, "amount": 10000, "currency": "usd"}
    run.stripe_door_share, run.own_errands, run.agents = 1, [credit], ["billing"]
    observed = staff.start_observing, agents.agent
    _in_turn(run, *observed, staff.start_enforcing, agents.repeater, staff.reviewer)
    if run.random.random() < 0.5:
        run.enter(stripe.unreadable, 17)


def a_late_click(run, delays=(280,)):
    run.connection = Connection()
    _in_turn(run, slack.two_holds, partial(slack.clicker, delays=delays))


def a_click_in_a_freeze(run):
    a_late_click(run, delays=(0, 120))
    run.enter(staff.freeze, 15)


def a_lead_leaves_after_approving(run):
    def only(lead):
        return lambda run: setattr(run, "reviewers", [lead])

    a, b = run.reviewers
    run.own_errands, run.agents = [_refund(run, 20000)], ["billing"]
    first = only(a), staff.reviewer, groups.regroup
    _in_turn(run, groups.appoint, agents.agent, *first, only(b), staff.reviewer)


def a_rise_under_an_open_page(run):
    add_a_seat = billing.a_plan_that_grows(run)
    for at, part in {0: add_a_seat, 5: add_a_seat, 10: agents.agent, 30: staff.reviewer}.items():
        run.enter(part, at)
    run.enter(add_a_seat, 50)


def a_host_and_a_slow_stripe(run):
    run.connection, run.by_mcp, run.latency, run.stripe_latency = Connection(), True, 0.03, 4
    one_refund(run)


def a_whole_list(run):
    run.latency = 0.03
    run.enter(partial(lists.backlog, holds=10), 40)
    run.enter(lists.whole_list, 60)


def a_list_past_a_budget(run):
    finance.add_budgets(run)
    a_whole_list(run)
    run.enter(finance.spender, 65)


def a_list_that_is_stopped(run):
    def stop_it_midway(run):
        while not run.witness.evidence.sends[2:] and run.scheduler.now < began + 100:
            run.scheduler.wait(0.1)
        run.scheduler.wait(run.random.uniform(0.5, 1))
        lists.stop(run)

    began = run.scheduler.now
    a_whole_list(run)
    run.enter(stop_it_midway, 60)


def many_sweepers(run):
    run.latency = 0.3
    for at in range(6):
        run.enter(finance.spender, at)
        run.enter(staff.sweeper, at)


def with_webhooks(run):
    clicks(run)
    run.enter(staff.add_webhooks, 0)


def a_ticket_on_two_charges(run):
    charges = (run.books.add_charge(60000, "usd", run.customer)["id"] for _ in range(2))
    refund = {"action": "refund", "amount": 4000, "metadata": {"ticket": "4821"}}
    _in_turn(run, *(_asking(run, refund | {"charge": each}) for each in charges), seconds=3 * DAY)


def a_transfer_a_week_later(run):
    _race(run, _transfer(4000))
    run.enter(_asking(run, _transfer(4000)), 7 * DAY)


def a_hold_that_is_paid_by_hand(run):
    run.own_errands = [_transfer(30000)]
    _in_turn(run, repeats.newcomer, repeats.colleague, staff.reviewer)


def a_late_credit(run):
    credit = {"action": "credit", "customer": run.customer, "amount": 4000, "currency": "usd"}
    run.own_errands = [credit]
    _in_turn(run, repeats.newcomer, repeats.colleague, staff.sweeper, seconds=60)


def a_refusal_and_a_week(run):
    large, small = (_asking(run, _transfer(amount)) for amount in (30000, 4000))
    _in_turn(run, large, small, staff.reviewer, staff.reviewer)
    run.enter(_asking(run, _transfer(4000)), 7 * DAY)


def a_hold_in_parts(run):
    run.own_errands = [_transfer(30000)]
    _in_turn(run, repeats.newcomer, repeats.splitter)


def one_listed_call(run):
    _race(run, {"action": "call", "amount_off": 500, "currency": "usd"})


def _transfer(amount):
    return {"action": "transfer", "destination": "acct_1", "amount": amount, "currency": "usd"}


def _refund(run, amount):
    return {"action": "refund", "charge": run.books.add_charge(60000)["id"], "amount": amount}


def _asking(run, errand, name="billing"):
    return partial(calls.ask, name=name, errand=errand, key=run.new_key())


def _in_turn(run, *parts, seconds=20):
    for turn, part in enumerate(parts):
        run.enter(part, seconds * turn)


def _race(run, *asked):
    """Each is asked for once, at much the same time. The sweeper comes a minute later."""
    for errand in asked:
        run.enter(_asking(run, errand), 0)
    run.enter(staff.sweeper, 60)
