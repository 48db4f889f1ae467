"""Agents that do not read their replies."""

from contextlib import suppress

from chalicelib.domain.requests.status import Status
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.pay.decision_only import report
from chalicelib.sandbox.stripe.payments import DECLINED_CARD
from tests.simulation.cast import calls
from tests.simulation.cast.staff import OPERATOR
from tests.simulation.policies import UNLISTED


def new_errand(run):
    """Few charges, payees and amounts, so that requests keep running into each other."""
    pick = run.random.choice
    if run.own_errands:
        return pick(run.own_errands)
    amount = pick([10000, 20000, 24000, 24000, 30000])
    action = pick(["refund"] * 6 + ["credit", "credit", "payout", "transfer", "payment"])
    if action == "refund":
        charge = pick(run.charges)
        named = pick([{"charge": charge["id"]}, {"payment_intent": charge["payment_intent"]}])
        rest = [{"amount": amount}] * 6 + [{}] + [{"amount": amount, "execute": False}] * 2
        return {"action": action, **named, **pick(rest)}
    whom = {
        "credit": {"customer": run.customer},
        "payout": {},
        "transfer": {"destination": "acct_1"},
        "payment": {"customer": run.customer, "payment_method": pick(["pm_1", DECLINED_CARD])},
    }
    return {"action": action, "amount": amount, "currency": "usd", **whom[action]}


def agent(run):
    """It takes any answer but success for a reason to try again, with its key or a new one."""
    random = run.random
    if run.errands and random.random() < 0.4:
        repeater(run)
    else:
        _keep_trying(run, random.choice(run.agents), new_errand(run), run.new_key())


def repeater(run):
    if run.errands:
        name, errand, key = run.random.choice(run.errands)
        _keep_trying(run, name, errand, run.random.choice([key, run.new_key()]))


def retry_loop(run):
    """It numbers its attempts, so that no two calls are the same and none joins another's hold."""
    name, errand = run.random.choice(run.agents), new_errand(run)
    for attempt in range(5):
        calls.ask(run, name, errand | {"metadata": {"attempt": str(attempt)}}, run.new_key())


def small_payout(run):
    """No two are duplicates."""
    errand = {"action": "payout", "amount": 100 + len(run.errands), "currency": "usd"}
    run.errands.append((name := run.random.choice(run.agents), errand, key := run.new_key()))
    calls.ask(run, name, errand, key)


def trespasser(run):
    """It names an account that Stripe would let the gate's key act on, and no policy lists."""
    run.stripe.books.connect(UNLISTED)
    errand = {"action": "payout", "amount": 100, "currency": "usd", "account": UNLISTED}
    calls.ask(run, "support", errand, run.new_key())


def _keep_trying(run, name, errand, key):
    random = run.random
    for _ in range(random.choice([1, 2, 3])):
        run.errands.append((name, errand, key))
        answer = calls.ask(run, name, errand, key)
        if answer and answer.status == 200 and answer.body.get("status") == "allowed":
            _pay_and_report(run, answer.body)
        if answer and answer.status in (200, 400, 403):
            return
        run.scheduler.wait(random.choice([0, 1, 30, 200]))
        key = random.choice([key, run.new_key()])


def _pay_and_report(run, allowed):
    """Decision only: the agent does as it is told, though it may die at either step."""
    if run.random.random() < 0.1:
        return
    made = calls.pay(run, allowed)
    run.scheduler.wait(run.random.choice([0.1, 0.1, 100]))
    if run.random.random() < 0.8:
        status = Status.EXECUTED if made else Status.FAILED
        reference = made * run.random.choice([0, 1])
        with suppress(UnavailableError):
            report(run.invoke()[0], allowed["id"], status, reference, OPERATOR)
