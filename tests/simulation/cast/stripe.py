"""What happens at Stripe without the gate."""

from contextlib import suppress

from chalicelib.gate.inbound.rechecks import BEFORE_THE_ANSWER
from chalicelib.sandbox.stripe.shapes import RefusalError
from tests.simulation.cast import calls


def dashboard_refund(run):
    with suppress(RefusalError):
        run.books.refund(run.random.choice(run.charges)["id"], amount=10000)


def dispute(run):
    run.books.dispute(run.random.choice(run.charges)["id"])


def bank_failure(run):
    if made := [m for kind in ("refund", "payout", "transfer") for m in run.books.all(kind)]:
        run.witness.saw_failure(run.books.fail_later(run.random.choice(made)["id"])["id"])


def unreadable(run):
    run.blind_until = max(run.blind_until, run.scheduler.now + 10)


def go_down(run):
    run.reads_until = run.scheduler.now + 15
    run.down_until = run.scheduler.now + run.random.choice([30, 100, 160])


def news_of_the_customer(run):
    """One charge is disputed and its event is lost. Then one comes about the first charge."""
    disputed = run.random.choice(run.charges[BEFORE_THE_ANSWER:][:2])["id"]
    run.books.dispute(disputed)
    event = {"type": "charge.refunded", "data": {"object": run.charges[0]}}
    if (answer := calls.post_event(run, event)) and answer.status == 200:
        run.witness.saw_news_after_dispute(disputed)
