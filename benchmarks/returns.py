"""A real shop's returns through the gate: how many it stops on suspicion, and what it lets by.

The file has a row for each return, with the order that it came from. The return's number is its
ticket. Nothing in it is known to be a repeat, so the repeats are planted, at its amounts.
"""

import csv
import heapq
import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.rig import Figure
from chalicelib.domain.text import DAY, HOUR
from chalicelib.sandbox.aws import ENVIRONMENT, start_moto
from tests.support.desk import Desk
from tests.support.repeats import CASES
from tests.support.world import World, codes

RETURNS = Path(os.environ.get("RETURNS_CSV", "../shared/data/retail/returns.csv"))
CURRENCY = "gbp"
# A request that either of these stops would have waited whatever came before it.
LIMITS = {"OVER_APPROVAL_THRESHOLD", "DAILY_CAP_EXCEEDED"}
AMOUNTS_FOR_EACH_CASE = 10


class Return(NamedTuple):
    at: int
    ticket: str
    pence: int
    order: str
    order_pence: int
    customer: str


def measure() -> Iterator[Figure]:
    logging.getLogger("payonce").setLevel(logging.CRITICAL)
    os.environ.update(ENVIRONMENT)
    real = RETURNS.exists()
    returns = sorted(_read(RETURNS) if real else _generated(), key=lambda each: each.at)
    source = f"in {RETURNS.name}" if real else f"GENERATED, since there is no {RETURNS}"
    with closing(start_moto()) as aws:
        with _world(aws.url) as world:
            stopped = [found for found in _replay(world, returns) if found]
        suspected = [found for found in stopped if LIMITS.isdisjoint(found)]
        detail = f"{len(suspected):,} of {len(returns):,} {source}"
        share = 100 / len(returns)
        yield Figure("Returns stopped on suspicion", len(suspected) * share, 5, "%", detail)
        for code, count in Counter(code for found in suspected for code in found).most_common():
            yield Figure(f"  {code}", count * share, unit="%", detail=f"{count:,}")
        by_limits = len(stopped) - len(suspected)
        yield Figure("Stopped by the threshold or the cap", by_limits * share, unit="%")

        planted = list(_plant(aws.url, returns))
    missed = sum(rule is None for rule in planted)
    yield Figure("Planted repeats that were not stopped", missed, 0, "", f"of {len(planted):,}")
    for code, count in Counter(filter(None, planted)).most_common():
        yield Figure(f"  stopped by {code}", count, unit="")


def _replay(world: World, returns: list[Return]) -> Iterator[list[str]]:
    """Each one's reasons, under `default`. A reviewer approves every hold after an hour."""
    shift = world.gate.now() - returns[0].at
    waiting: list[tuple[int, str]] = []

    def move_to(then: int) -> None:
        world.clock.advance(max(then - world.gate.now(), 0))

    for each in returns:
        while waiting and waiting[0][0] <= each.at + shift:
            due, held = heapq.heappop(waiting)
            move_to(due)
            world.approve(held)
        move_to(each.at + shift)
        customer, charge = each.customer and f"cus_{each.customer}", f"ch_{each.order}"
        if customer and customer not in world.books.objects:
            world.books.add_customer(id=customer)
        if charge not in world.books.objects:
            world.new_charge(each.order_pence, CURRENCY, customer=customer or None, id=charge)
        reply = world.submit(charge=charge, amount=each.pence, metadata={"ticket": each.ticket})
        if reply.json["status"] == "held":
            heapq.heappush(waiting, (world.gate.now() + HOUR, reply.json["id"]))
        yield codes(reply)


def _plant(aws: str, returns: list[Return]) -> Iterator[str | None]:
    """For each case at each amount, the rule that stopped it. A limit does not count."""
    small = sorted({each.pence for each in returns if 100 <= each.pence <= 4000})
    random = Random(0)
    for case in CASES:
        for amount in random.sample(small, min(AMOUNTS_FOR_EACH_CASE, len(small))):
            with _world(aws) as world:
                world.bind("billing" if case.policy == "billing" else "default")
                attempts = case.arrange(Desk(world, amount, CURRENCY))
                sent = len(world.stripe.writes)
                found = [reason["code"] for ask in attempts for reason in ask()["reasons"]]
                stopped = len(world.stripe.writes) == sent and case.rule in found
                yield case.rule if stopped else None


@contextmanager
def _world(aws: str) -> Iterator[World]:
    with TemporaryDirectory() as folder, World(aws, Path(folder), on_dynamodb=False) as world:
        yield world


def _read(path: Path) -> Iterator[Return]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            at = datetime.fromisoformat(row["returned_at"]).replace(tzinfo=UTC)
            order = row["order"], int(row["order_pence"]), row["customer"]
            yield Return(int(at.timestamp()), row["return"], int(row["pence"]), *order)


def _generated() -> Iterator[Return]:
    """A year in which a few customers return far more than the rest."""
    random = Random(0)
    for number in range(2000):
        customer, at = int(1500 * random.random() ** 2), random.randrange(365 * DAY)
        pence = 100 + int(random.lognormvariate(7.3, 1.2))
        yield Return(
            at, f"R{number}", pence, f"{customer}_{at // (45 * DAY)}", 10**7, str(customer)
        )
