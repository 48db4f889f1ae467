"""One busy agent, and a busy sweeper, against modelled services."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from statistics import quantiles
from types import SimpleNamespace

from benchmarks.model import Model
from benchmarks.rig import Figure, refund, under_one_budget
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import Index, UnavailableError
from chalicelib.gate.operate.sweep import tracks
from chalicelib.gate.operate.worker import jobs

SEEDS = 5


def measure() -> Iterator[Figure]:
    yield from _worst("500 refunds by 32 workers", [[0.0] * 32] * SEEDS, 500)
    randoms = [Random(seed) for seed in range(SEEDS)]
    arrivals = [[random.uniform(0, 60) for _ in range(1500)] for random in randoms]
    yield from _worst("25 refunds a second for a minute", arrivals, None)
    yield from _worst("The same from five agents with one budget", arrivals, None, agents=5)
    yield from _sweeping(100)
    yield _woken()


def _worst(
    name: str, starts: list[list[float]], shared: int | None, agents: int = 1
) -> Iterator[Figure]:
    runs = [_run(seed, times, shared, agents) for seed, times in enumerate(starts)]
    seconds, _, conflicts = max(runs, key=lambda run: quantiles(run[0], n=100)[98])
    cuts = quantiles(seconds, n=100)
    detail = f"median {cuts[49]:.2f} s; {conflicts / len(seconds):.1f} lost races each"
    yield Figure(f"{name}: p99", cuts[98], 2, "s", detail)
    yield Figure("  lost, doubled or timed out", sum(run[1] for run in runs), 0, "")


def _run(
    seed: int, starts: list[float], shared: int | None, agents: int
) -> tuple[list[float], int, int]:
    """Each worker makes one refund; or, between them, they make `shared`."""
    model = Model()
    gate, key = model.new_gate(random=Random(seed))
    keys = [key]
    if agents > 1:
        gate, keys = under_one_budget(replace(gate, store=model.rows), agents)
        gate = replace(gate, store=model)
    model.charge_cpu = True
    wanted, seconds, paid = shared or len(starts), [], []
    backlog = iter(range(wanted))

    def work() -> None:
        for _ in backlog if shared else [None]:
            began = model.now()
            try:
                request = refund(gate, gate.random.choice(keys))
                if request.status == "executed":
                    paid.append(request.movement.target)
            except UnavailableError:
                pass
            seconds.append(model.now() - began)

    for start in starts:
        model.scheduler.spawn(work, after=start)
    model.scheduler.run()
    at_stripe = Counter(model.instant.refunded)
    right = sum(at_stripe[charge] == 1 for charge in paid)
    return seconds, wanted - right, model.conflicts


def _woken() -> Figure:
    """For the bill: how long the worker that one refund wakes runs."""
    model, owed = Model(), []
    gate, key = model.new_gate(workers=SimpleNamespace(wake=owed.extend))
    refund(replace(gate, store=model.rows, stripe=model.instant), key)
    owed = [*dict.fromkeys(owed)]
    began = model.now()
    for job in jobs(gate, owed):
        model.scheduler.spawn(job)
    model.scheduler.run()
    return Figure("The worker that a refund wakes", model.now() - began, unit="s")


def _sweeping(per_second: int) -> Iterator[Figure]:
    """A minute's requests are waiting, and one sweep must deal with them all."""
    model = Model()
    gate, key = model.new_gate()
    instant = replace(gate, store=model.rows, stripe=model.instant)
    gate = replace(gate, side_by_side=model.scheduler.side_by_side)
    for _ in range(60 * per_second):
        refund(instant, key)
    model.wait(2)
    model.charge_cpu, began = True, model.now()

    for track in tracks(gate):
        model.scheduler.spawn(track)
    model.scheduler.run()

    queues = Counter(
        row.places[Index.DUE].partition
        for row in model.rows.rows.values()
        if Index.DUE in row.places
    )
    name, detail = f"A minute at {per_second} requests a second", f"{model.now() - began:.0f} s"
    unsealed = queues[records.WorkQueue.UNSEALED]
    yield Figure(f"{name}: unsealed", unsealed, 0, "", f"one sweep of {detail}")
    yield Figure(
        "  events not yet published",
        queues[records.WorkQueue.PUSHES] - (records.CHECKPOINT_PUSH.key in model.rows.rows),
        0,
        "",
    )
