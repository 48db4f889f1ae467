"""P10: what must wait for a person, and what must not."""

import json
from pathlib import Path

import pytest

from chalicelib.deploy import starter
from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.text import DAY
from chalicelib.gate.operate import admin
from chalicelib.sandbox.stripe.api import Fault
from tests.support import billing
from tests.support.desk import ONWARD, Desk
from tests.support.repeats import CASES
from tests.support.world import OPERATOR, codes

INITS = json.loads((Path(starter.__file__).parent / "files/policies/team.json").read_text())
# Each door has a turn with each policy that permits the case.
SETTINGS = {
    "team": [("native", "default"), ("stripe", "team"), ("mcp", "billing")],
    "default": [("native", "default"), ("stripe", "default"), ("mcp", "default")],
    "billing": [("stripe", "billing")],
}


@pytest.fixture
def desk(world):
    return Desk(world)


def reasons(asked):
    return [reason["code"] for reason in asked["reasons"]]


@pytest.mark.parametrize(
    ("case", "door", "policy"),
    [
        pytest.param(case, door, policy, id=f"{case.name}-{door}-{policy}")
        for case in CASES
        for door, policy in SETTINGS[case.policy]
    ],
)
def test_it_waits_for_a_person_who_is_told_why(world, case, door, policy):
    world.write_policy("team", **INITS)
    world.bind(policy)
    attempts = case.arrange(Desk(world, door=door))
    sent = len(world.stripe.writes)

    first, *rest = (attempt() for attempt in attempts)

    assert len(world.stripe.writes) == sent
    assert {asked["status"] for asked in (first, *rest)} == {"held"}
    assert case.rule in reasons(first)
    if case.rule not in ("CUSTOMER_DISPUTE_OPEN", "WRONG_CURRENCY"):
        earlier = next(each for each in first["related"] if each["grounds"])
        mail = next(mail for mail in world.mail if first["id"] in mail.subject)
        for text in (first["next_step"], mail.text, mail.html, world.page(first["id"]).text):
            assert (earlier["stripe_id"] or earlier["id"]) in text and "Why it counts" in text


def test_a_second_item_passes_next_week(desk):
    desk.pay("refund", 4000, ticket="1")
    desk.wait(7)
    desk.pay("refund", 2500, ticket="2")
    desk.wait(7)
    desk.pay("refund", 4000, charge=desk.other_charge, ticket="3")

    assert (desk.world.refunded(desk.charge), desk.world.mail) == (6500, [])


def test_many_small_refunds_pass_until_they_add_up(desk):
    for amount in range(2496, 2506):
        asked = desk.ask("refund", amount)
        desk.wait(2)

    assert reasons(asked) == ["CUSTOMER_VELOCITY"]
    assert len(desk.world.stripe.writes) == 9


def test_an_approval_starts_the_total_again_and_a_rejection_does_not(desk):
    desk.pay("refund", 20000)
    desk.wait(2)
    desk.world.reject(desk.hold("credit", 20001))
    desk.wait(2)
    desk.world.approve(desk.hold("credit", 6000))
    desk.wait(2)
    desk.pay("refund", 9000)

    assert desk.world.refunded(desk.charge) == 29000


@pytest.mark.parametrize("action", ["refund", "credit", *ONWARD])
def test_after_thirty_days_it_is_another_payment(desk, action):
    desk.pay(action, ticket="4821")
    desk.wait(30)

    desk.pay(action, ticket="4821")


@pytest.mark.parametrize("door", ["native", "stripe"])
@pytest.mark.parametrize("action", ONWARD)
def test_a_weekly_run_passes_and_so_do_daily_ones_on_their_own_tickets(world, action, door):
    desk = Desk(world, door=door)
    for _ in range(3):
        desk.pay(action)
        desk.wait(6.5)
    for ticket in "123":
        desk.pay(action, ticket=ticket)
        desk.wait(1)

    assert len(world.stripe.writes) == 6 and len(world.mail) <= 1


def test_an_agent_that_asks_after_its_lost_transfer_has_heard(desk):
    desk.know("transfer")
    desk.world.stripe.faults.append(Fault.DROP)
    lost = desk.ask("transfer")["id"]
    desk.world.sweep(after=60)
    assert desk.world.request(lost)["status"] == "executed"
    desk.wait(7)

    desk.pay("transfer")


@pytest.mark.parametrize("action", ["refund", "transfer"])
def test_one_that_failed_is_not_repeated_by_the_next(desk, action):
    desk.books.fail_later(desk.by_hand(action)["id"])
    desk.wait(2)

    desk.pay(action)


def test_two_unpaid_invoices_of_one_amount_are_both_voided(world):
    billing.use_billing(world)

    for _ in range(2):
        billing.void(world.books, world.customer).by_json(world)

    assert len(world.books.all("invoice", status="void")) == 2


def test_a_partial_refund_leaves_room_for_a_proration(world):
    billing.use_billing(world)
    plan = world.books.add_subscription(world.customer, 7900)
    world.submit(invoice=plan["latest_invoice"], charge=None, amount=1000)
    world.clock.advance(15 * DAY)

    canceled = world.submit("cancellation", subscription=plan["id"], prorate=True)

    assert (canceled.json["status"], len(world.stripe.writes)) == ("executed", 2)


def test_a_reversal_that_came_with_the_agents_refund_is_not_outside_the_gate(world):
    billing.use_billing(world)
    charge = billing.destination_charge(world.books)
    world.submit(charge=charge["id"], amount=5000, reverse_transfer=True)

    held = world.submit("transfer_reversal", transfer=charge["transfer"], amount=5000)

    assert codes(held) == ["DUPLICATE_WINDOW"]
    for text in (held.json["next_step"], world.mail[-1].text, world.page(held.json["id"]).text):
        assert "outside the gate" not in text.lower() and "same transfer" in text


def test_an_inquirys_refund_waits_and_is_then_made(desk):
    desk.books.dispute(desk.charge, "warning_needs_response")

    asked = desk.ask("refund")
    assert (reasons(asked), desk.world.stripe.writes) == (["INQUIRY_OPEN"], [])

    desk.world.approve(asked["id"])
    assert desk.world.refunded(desk.charge) == desk.amount


def test_closing_an_inquiry_is_not_said_to_pay_the_customer(world):
    billing.use_billing(world, rules=[{"code": "ALL", "outcome": "hold", "when": True}])
    inquiry = world.books.dispute(world.charge, "warning_needs_response")["id"]

    held = world.submit("dispute_close", dispute=inquiry).json

    page = world.page(held["id"]).text
    assert held["amount"] == 0 and "pays the customer nothing" in page
    assert "keeps the money" not in page


def test_a_credit_passes_once_the_dispute_has_closed(desk):
    desk.books.dispute(desk.charge)
    desk.ask("refund")
    desk.books.dispute(desk.charge, "won")

    desk.pay("credit")


def test_a_note_that_asks_for_something_else_is_not_forbidden(desk):
    world, note = desk.world, "Give a $20 credit instead."
    held = desk.hold("refund", 30000)
    world.reject(held, note=note)

    for told in (world.request(held), desk.ask("refund", 30000)):
        assert note in told["next_step"] and "ask for just that" in told["next_step"]
        assert "another way" not in told["next_step"]
    world.approve(desk.hold("credit", 2000))
    assert world.books.objects[desk.customer]["balance"] == -2000


def test_the_page_of_a_hold_shows_the_parts_that_were_paid_since(desk):
    world = desk.world
    desk.know("transfer")
    held = desk.hold("transfer", 40000)
    opened = world.page(held)
    world.approve(desk.hold("transfer", 20001))
    desk.by_hand("transfer", 19999)

    world.click(opened, "approve")

    page = world.page(held).text
    assert world.status(held) == "held"
    assert "$200.01 transfer" in page and "$199.99 transfer" in page and "outside the gate" in page


@pytest.mark.parametrize("action", ["refund", "credit", *ONWARD])
def test_a_hold_that_someone_has_paid_by_hand_is_not_approved_unseen(desk, action):
    held = desk.hold(action, 30000)
    opened = desk.world.page(held)
    desk.wait(0.1)
    by_hand = desk.by_hand(action, 30000)["id"]

    desk.world.click(opened, "approve")

    assert (desk.world.status(held), desk.world.stripe.writes) == ("held", [])
    assert by_hand in desk.world.page(held).text


def test_a_team_can_name_its_own_ticket_key_and_shorten_the_window(desk):
    desk.world.use_policy(ticket_keys=["case"], repeat_window="5d")
    other = {"charge": desk.other_charge, "amount": 4000, "metadata": {"Case": "77"}}
    desk.world.submit(**other | {"charge": desk.charge})
    desk.wait(4.9)
    assert codes(desk.world.submit(**other, dry_run=True)) == ["DUPLICATE_REPEAT"]
    desk.wait(0.1)

    assert desk.world.submit(**other).json["status"] == "executed"


def test_rules_can_read_what_the_earlier_payment_was(desk):
    facts = ["ticket", "prior.amount", "prior.age_hours", "prior.by_hand", "prior.same_ticket"]
    every = {"and": [{"!!": {"var": name}} for name in facts]}
    desk.world.use_policy(rules=[{"code": "MINE", "outcome": "deny", "when": every}])
    desk.by_hand("refund", 1234, metadata={"ticket_id": "4821"})
    desk.wait(2)

    denied = desk.ask("refund", ticket="#4821")

    saw = desk.world.receipts(denied["id"])[0]["facts"]
    assert [saw[name] for name in facts] == ["4821", 1234, 48, True, True]


@pytest.mark.parametrize(("amount", "status"), [(999_999, "allowed"), (1_000_000, "held")])
def test_on_another_rail_only_a_poll_may_come_again_the_next_day(world, amount, status):
    world.use_policy(disable=["NEW_PAYEE"])
    paid = {"rail": "x402", "payee": "base:0x1", "amount": amount, "currency": "usdc"}
    first = world.submit("external", **paid).json["id"]
    world.call("POST", f"/v1/gate/requests/{first}/outcome", json={"status": "executed"})
    world.clock.advance(2 * DAY)

    assert world.submit("external", **paid).json["status"] == status


def test_a_second_item_passes_next_week_after_a_withdrawn_retry(desk):
    desk.pay("refund", 4000)
    desk.withdraw(desk.hold("refund", 4000))
    desk.wait(7)

    desk.pay("refund", 2500)


def test_a_credit_in_a_currency_that_the_customer_has_never_paid_in_waits(world):
    customer = world.books.add_customer()["id"]
    world.new_charge(currency="eur", customer=customer)

    held, paid = (
        world.submit("credit", customer=customer, amount=500, currency=currency, dry_run=True)
        for currency in ("usd", "eur")
    )

    assert (codes(held), codes(paid)) == (["WRONG_CURRENCY"], [])


def test_only_a_person_who_saw_the_total_starts_it_again(desk):
    world = desk.world
    world.bind("billing")
    desk.pay("refund", 24000)
    desk.wait(2)
    plan = world.books.add_subscription(desk.customer, 20000)["id"]
    world.approve(world.submit("cancellation", subscription=plan).json["id"])
    watched = world.add_agent("watched")
    admin.set_agent(world.gate, "watched", OPERATOR, mode=Mode.OBSERVE)
    observed = [
        world.submit(charge=desk.other_charge, amount=amount, as_agent=watched, dry_run=dry_run)
        for amount, dry_run in [(2000, False), (3000, True)]
    ]

    assert ["CUSTOMER_VELOCITY" in codes(each) for each in observed] == [True, False]
    assert reasons(desk.ask("credit", 100)) == ["CUSTOMER_VELOCITY"]


def test_the_page_of_any_later_hold_shows_a_rejection(desk):
    desk.world.reject(rejected := desk.hold("transfer", 90000))
    desk.wait(20)

    assert rejected in desk.world.page(desk.hold("transfer", 100)).text


@pytest.mark.parametrize(("note", "status"), [("At the period's end.", "held"), ("", "denied")])
def test_the_same_request_on_other_terms_is_held_if_a_note_may_have_asked(world, note, status):
    world.bind("billing")
    plan = world.books.add_subscription(world.customer, 20000)["id"]
    world.reject(world.submit("cancellation", subscription=plan).json["id"], note=note)

    same, later = (
        world.submit("cancellation", subscription=plan, **terms).json["status"]
        for terms in ({}, {"cancel_at_period_end": True})
    )

    assert (same, later, world.stripe.writes) == ("denied", status, [])


def test_a_refund_is_not_called_the_first_attempt_at_a_cancellation(desk):
    world = desk.world
    world.bind("billing")
    plan = world.books.add_subscription(desk.customer, 7900)
    desk.pay("refund", 7900, charge=world.books.charge_of(plan["latest_invoice"]))
    held = world.submit("cancellation", subscription=plan["id"], prorate=True).json
    desk.withdraw(held["id"])

    for advice in (held["next_step"], world.request(held["id"])["next_step"]):
        assert "did not cancel the subscription" in advice
        assert "first attempt" not in advice and "it is done" not in advice


def test_a_refund_hears_by_webhook_of_an_invoice_item_by_hand(desk):
    desk.books.add_invoice_item(desk.customer, -desk.amount)
    desk.world.deliver_events()
    desk.wait(3)

    assert (reasons(desk.ask("refund")), desk.world.stripe.writes) == (["DUPLICATE_REPEAT"], [])


@pytest.mark.parametrize("by_webhook", [True, False])
def test_a_credit_note_by_hand_and_a_refund_do_not_pass_what_was_paid(desk, by_webhook):
    invoice = desk.books.add_invoice(desk.customer, 7900)["id"]
    desk.books.issue_credit_note(invoice, amount=7000, credit_amount=7000)
    named = {"charge": None, "invoice": invoice}
    if by_webhook:
        desk.world.deliver_events()
        named = {"charge": desk.books.charge_of(invoice)}

    asked = desk.ask("refund", 7900, **named)

    assert (reasons(asked), desk.world.stripe.writes) == (["MORE_THAN_PAID"], [])
