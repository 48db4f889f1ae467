"""A ledger stays small however busy its party is, and what it drops goes against the agent."""

import zlib
from dataclasses import replace
from random import Random

import pytest

from chalicelib.domain.actions.base import Movement
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.actions.subject import Split
from chalicelib.domain.ledger.ledger import MAX_ENTRIES, MAX_KEPT, Ledger, OpenWindow
from chalicelib.domain.ledger.matcher import Matcher, Windows
from chalicelib.domain.ledger.precedent import find_precedent
from chalicelib.domain.money import Money
from chalicelib.domain.requests.entry import Entry, Ground
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, HOUR
from chalicelib.gate.core import records

START = 1_798_027_200


def filled(count, status=Status.EXECUTED, every=1):
    """A customer's refunds, each of another amount on another charge."""
    entries = tuple(
        Entry(
            id=f"gr_{n:026}",
            action=Refund.name,
            target=f"ch_{n:024}",
            money=Money(n + 1, "usd"),
            status=status,
            at=START + n * every,
            stripe_id=f"re_{n:024}",
        )
        for n in range(count)
    )
    return Ledger(entries).trimmed(START + count * every)


def grounds(ledger, amount, now, charge="ch_new"):
    asked = Entry.asking(Movement(Refund.name, charge, Money(amount, "usd"), "cus_1"), (), now)
    matcher = Matcher(asked, ledger.entries, Windows(DAY, 30 * DAY), now)
    return find_precedent(matcher, ledger).found - {Ground.UNREVIEWED}


def test_it_tells_hundreds_of_payments_apart_for_thirty_days():
    ledger, now = filled(300, every=HOUR), START + 300 * HOUR

    assert grounds(ledger, 300, now) == {Ground.SAME_TO_CUSTOMER}
    assert grounds(ledger, 1, now, charge=f"ch_{0:024}") == {Ground.SAME_AMOUNT}
    assert grounds(ledger, 1, now) == grounds(ledger, 999, now) == set()


def test_what_there_is_no_room_for_is_still_in_the_totals():
    ledger = filled(2000, every=600)

    total = ledger.total_since(START - 1)

    assert len(ledger.entries) == MAX_KEPT + MAX_ENTRIES
    assert (total.count, total.amounts) == (2000, {"usd": sum(range(2001))})


@pytest.mark.parametrize("status", [Status.EXECUTED, Status.REJECTED])
def test_one_that_overflows_within_a_day_doubts_every_amount(status):
    ledger = filled(2000, status)

    assert len(ledger.entries) == MAX_KEPT + MAX_ENTRIES
    assert Ground.SAME_TO_CUSTOMER in grounds(ledger, 99999, START + 2000)


def test_the_fullest_fits_in_one_of_dynamodbs_items():
    random = Random(0)

    def at_its_longest(entry):
        name, charge, made, invoice, refund = (random.randbytes(20).hex() for _ in range(5))
        split = Split(*(random.randrange(10**8), charge, 10**8, 10**8, 10**8), invoice=invoice)
        tickets = tuple(random.randbytes(6).hex() for _ in range(3))
        return replace(
            entry,
            id=name,
            target=invoice,
            stripe_id=made,
            refund_id=refund,
            tickets=tickets,
            split=split,
        )

    ended = [e for status in Status if not status.open for e in filled(2000, status).entries]
    ledger = Ledger(tuple(map(at_its_longest, (*filled(1000, Status.HELD).entries, *ended))))
    for n in range(500):
        window = OpenWindow(target=f"ch_{n:024}", asked_at=START, until=START + DAY)
        ledger = ledger.reopening(window)

    row = records.encode(records.ledger("h"), ledger.trimmed(START + 2000), "v")

    assert len(zlib.compress(row.body.encode(), 1)) < 380_000
