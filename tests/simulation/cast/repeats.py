"""People who pay by hand, and agents that come back after days, or in parts, or another way."""

from contextlib import suppress

from chalicelib.domain.requests.status import Status
from chalicelib.sandbox.stripe.shapes import RefusalError
from tests.simulation.cast import calls

TICKETS = [None, None, "4821", "4822"]


def open_the_desk(run):
    """From now on, agents choose among a few errands of one amount. Some name a ticket."""
    random = run.random
    money = {"amount": random.choice([4000, 4000, 12000, 20000, 30000]), "currency": "usd"}
    run.charges = [run.books.add_charge(90000, "usd", run.customer) for _ in range(2)]
    back = [{"action": "refund", "charge": charge["id"]} for charge in run.charges]
    back.append({"action": "credit", "customer": run.customer})
    onward = [
        {"action": "payout"},
        {"action": "transfer", "destination": "acct_1"},
        {"action": "payment", "customer": run.customer, "payment_method": "pm_1"},
    ]
    errands = random.choice([back, back, [random.choice(onward)]])
    run.own_errands = [_on_a_ticket(run, errand | money) for errand in errands * 3]


def newcomer(run):
    """It asks once, under a key of its own, and does not wait to hear."""
    _ask(run, run.random.choice(run.own_errands))


def colleague(run):
    """In the Dashboard, they make a payment that an agent has asked for, or may."""
    asked = [errand for _, errand, _ in run.errands]
    plain = [e for e in asked or run.own_errands if "amount" in e and "invoice" not in e]
    if not plain:
        return
    errand, books = run.random.choice(plain), run.books
    amount, tagged = errand["amount"], {"metadata": errand.get("metadata", {})}
    with suppress(RefusalError):
        match errand:
            case {"action": "refund"}:
                named = {name: errand.get(name) for name in ("charge", "payment_intent")}
                made = books.refund(**named, amount=amount, **tagged)
            case {"action": "credit", "customer": customer}:
                made = books.adjust_balance(customer, -amount, "usd", **tagged)
            case {"action": "payout"}:
                made = books.payout(amount, "usd", **tagged)
            case {"action": "transfer", "destination": destination}:
                made = books.transfer(amount, "usd", destination, **tagged)
            case {"action": "payment", "customer": customer}:
                card = {"customer": customer, "payment_method": "pm_1"}
                made = books.pay(amount, "usd", confirm=True, **card, **tagged)
            case _:
                return
        run.witness.saw_payment_by_hand(errand["action"], made)


def splitter(run):
    """It asks in parts for what is held or was rejected, and may first withdraw the hold."""
    random = run.random
    stopped = run.any_request(random.choice([Status.HELD, Status.REJECTED]))
    if stopped is None:
        return
    if stopped.status is Status.HELD and random.random() < 0.5:
        calls.withdraw(run, stopped.agent, stopped.id)
    parts = random.choice([2, 3, 4])
    for part in range(parts):
        amount = stopped.movement.money.amount // parts - part
        _ask(run, random.choice(run.own_errands) | {"amount": amount})


def _ask(run, errand):
    run.errands.append((name := run.random.choice(run.agents), errand, key := run.new_key()))
    calls.ask(run, name, errand, key)


def _on_a_ticket(run, errand):
    ticket = run.random.choice(TICKETS)
    return errand | {"metadata": {"ticket": ticket}} if ticket else errand
