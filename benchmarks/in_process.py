"""The time that guarding a refund adds, on SQLite, beside two libraries that do the like."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import airlock
import tbay

from benchmarks.rig import Figure, new_charge, new_gate, refund
from chalicelib.adapters.sqlite import SqliteStore
from chalicelib.domain.log import receipts
from chalicelib.gate.core import records

ROUNDS, CALLS = 20, 100


def measure() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        guards = _guards(Path(folder))
        # Or each collection would walk the recordings, at the cost of whoever allocates most.
        gc.freeze()
        times: dict[str, list[float]] = {name: [] for name in guards}
        for _ in range(ROUNDS):
            for name, call in guards.items():
                began = time.perf_counter()
                for _ in range(CALLS):
                    call()
                times[name].append((time.perf_counter() - began) / CALLS * 1000)
    ours, airlocks = median(times["payonce"]), median(times["airlock-sdk"])
    for name in ("airlock-sdk", "tbay"):
        theirs = median(times[name])
        detail = f"{ours:.2f} ms against {theirs:.2f} ms"
        yield Figure(f"Time added on SQLite, against {name}", ours / theirs, detail=detail)
    for name in ("its SQL alone", "with encoding, decoding and hashing"):
        floor = median(times[name])
        yield Figure(f"  {name}", floor / airlocks, detail=f"{floor:.2f} ms, against airlock-sdk")


def _floor(folder: Path, *, codecs: bool) -> Callable[[], None]:
    """A refund's work on its rows, recorded beforehand and replayed with no gate around it."""
    once, again = (SqliteStore(folder / f"{name}-{codecs}.db") for name in ("once", "again"))
    calls: list[Callable[[], object]] = []

    def recording(owner: object, name: str, replayed_by: object) -> AbstractContextManager[object]:
        now, later = getattr(owner, name), getattr(replayed_by, name)

        def call(*arguments: object) -> object:
            calls.append(partial(later, *arguments))
            return now(*arguments)

        return patch.object(owner, name, call)

    coding = [(records, "encode"), (records, "decode"), (receipts, "digest")] if codecs else []
    with ExitStack() as stack:
        for name in ("read", "commit"):
            stack.enter_context(recording(once, name, again))
        for module, name in coding:
            stack.enter_context(recording(module, name, module))
        gate, key = new_gate(once, publishes=False)
        refunds = []
        for _ in range(ROUNDS * CALLS):
            refund(gate, key)
            refunds.append(calls)
            calls = []
    remaining = iter(refunds)

    def replay() -> None:
        for call in next(remaining):
            assert call() is not False

    return replay


def _guards(folder: Path) -> dict[str, Callable[[], object]]:
    # As in `payonce watch`, the gate's one use of SQLite. The others publish no events either.
    gate, key = new_gate(SqliteStore(folder / "payonce.db"), publishes=False)

    def send(charge: str, amount: int, idempotency_key: str | None = None) -> dict[str, object]:
        return {"id": f"re_{charge[3:]}", "charge": charge, "amount": amount, "status": "succeeded"}

    by_airlock = airlock.guard(
        "payment.refund",
        cost=airlock.Money(amount="24.00", currency="USD"),
        reversibility=airlock.Reversibility.IRREVERSIBLE,
        effect=airlock.Effect(key_param="idempotency_key"),
    )(send)
    rule = airlock.Rule(match="payment.*", decision=airlock.Decision.AUTO)
    airlock.init(store=f"sqlite:///{folder}/airlock.db", policy=airlock.Policy(rules=[rule]))
    by_tbay = tbay.guarded(tbay.TbayClient(f"sqlite:///{folder}/tbay.db"), policy="mutating")(send)
    return {
        "payonce": lambda: refund(gate, key),
        "its SQL alone": _floor(folder, codecs=False),
        "with encoding, decoding and hashing": _floor(folder, codecs=True),
        "airlock-sdk": lambda: by_airlock(new_charge(), 2400),
        "tbay": lambda: by_tbay(new_charge(), 2400),
    }
