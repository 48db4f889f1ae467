"""Reconciling a day reads that day, and finds all that reading the two months before it would."""

from chalicelib.domain.text import DAY, HOUR
from chalicelib.gate.query.reconcile import reconcile
from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.stripe.api import Fault
from tests.support import billing
from tests.support.crowd import in_memory
from tests.support.scale import Metered, more_requests
from tests.support.world import START

MIDNIGHT = START - 12 * HOUR


def day(world, number):
    start = MIDNIGHT + number * DAY
    return reconcile(world.gate, start, start + DAY)


def test_an_empty_day_reads_no_request(world):
    in_memory(world)
    prompt, late = world.submit().json["id"], world.held(charge=world.new_charge())
    world.clock.advance(HOUR)
    world.approve(late)
    for like in (prompt, late):
        more_requests(world.gate, like, [AGENT] * 150)
    world.change_gate(store=(store := Metered(world.gate.store)))

    assert (day(world, 1).lines, store.requests_read) == ([], 0)


def test_each_day_has_what_began_before_it_or_ended_after(world, monkeypatch):
    billing.use_billing(in_memory(world), accounts=["*"], disable=["DUPLICATE_REPEAT"])
    books, seller = world.books, world.books.connect("acct_seller")
    other = books.add_customer()["id"]

    def allowed(**body):
        return world.submit(execute=False, **body).json["id"]

    def report(request, reference):
        outcome = {"status": "executed", "reference": reference}
        assert world.call("POST", f"/v1/gate/requests/{request}/outcome", json=outcome).json["id"]

    world.submit(charge=seller.add_charge(60000)["id"], amount=100, account="acct_seller")
    fails = world.submit(charge=world.new_charge(), amount=100).json["result"]["id"]
    credit = {"action": "credit", "amount": 100, "currency": "usd"}
    credited = world.submit(customer=other, **credit).json["result"]["id"]
    held, slow_charge = world.held(), world.new_charge()
    slow, astray = (allowed(charge=c, amount=100) for c in (slow_charge, world.new_charge()))
    world.stripe.faults.append(Fault.FAIL_EARLY)
    world.submit(charge=world.new_charge(), amount=100)
    world.clock.advance(DAY)
    world.approve(held)
    by_the_agent = books.refund(slow_charge, amount=100)["id"]
    seller.refund(seller.add_charge(500)["id"])
    taken = world.submit(charge=world.new_charge(), amount=100).json["result"]["id"]
    world.clock.advance(2 * DAY)
    report(slow, by_the_agent)
    report(astray, taken)
    report(allowed(customer=other, **credit), credited)
    books.fail_later(fails)
    world.deliver_events()

    days = [day(world, number) for number in range(5)]

    assert [sorted(line.finding for line in each.lines) for each in days] == [
        ["failed_later", "matched", "matched", "unknown"],
        ["matched", "matched", "matched", "outside", "unknown"],
        ["unknown"],
        ["failed_later", "mismatch", "mismatch", "unknown"],
        ["unknown"],
    ]
