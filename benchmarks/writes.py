"""What DynamoDB bills for an allowed refund, from its first commit until it is sealed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from benchmarks.deployment import NAME, Deployment, deployed, new_charge
from benchmarks.rig import Figure, refund
from chalicelib.adapters.dynamodb import Item
from chalicelib.gate.core.ports import PendingWork
from chalicelib.gate.operate.sweep import sweep
from chalicelib.gate.operate.worker import jobs
from chalicelib.wiring import build_gate

REFUNDS = 300
DOLLARS_A_MILLION_UNITS = 0.625
# Lambda and API Gateway, for a million refunds: see docs/performance.md.
OTHER_DOLLARS = 24


@dataclass
class Bill:
    """A unit for each KB of a row, or two in a transaction; and one for each change to an index."""

    items: dict[tuple[str, str], Item]
    units: int = 0

    def note(self, params: dict[str, Any], model: Any, **_: object) -> None:
        if model.name in ("PutItem", "DeleteItem"):
            self._change(params, per_kb=1)
        for action in params.get("TransactItems", ()):
            ((kind, change),) = action.items()
            self._change(change, per_kb=2, checks=kind == "ConditionCheck")

    @property
    def stored(self) -> int:
        return sum(map(_size, self.items.values()))

    def _change(self, change: Item, per_kb: int, *, checks: bool = False) -> None:
        key = _key(change.get("Key") or change["Item"])
        old = self.items.get(key, {})
        self.items[key] = new = old if checks else change.get("Item", {})
        self.units += per_kb * math.ceil(max(_size(old), _size(new), 1) / 1024)
        self.units += len(_places(old) ^ _places(new))
        # An entry that stays in its place is written again if what it holds has changed.
        stays = any(index == "summary" for index, *_ in _places(old) & _places(new))
        self.units += stays and old["summary"] != new["summary"]


def measure() -> Iterator[Figure]:
    with deployed() as deployment:
        bill, grown = _billed(deployment)
    detail = f"sealing and events included; {grown / REFUNDS / 1024:.1f} KB stays stored"
    yield Figure("Write units for an allowed refund", bill.units / REFUNDS, unit="", detail=detail)
    dollars = bill.units / REFUNDS * DOLLARS_A_MILLION_UNITS + OTHER_DOLLARS
    yield Figure("A million refunds, modelled", dollars, 75, "$")


def _billed(deployment: Deployment) -> tuple[Bill, int]:
    """Each refund wakes a worker for its events, and one sweep follows them all."""
    owed: list[PendingWork] = []
    gate, db = build_gate(deployment.config), deployment.config.aws.client("dynamodb")
    sweep(gate)
    pages = db.get_paginator("scan").paginate(TableName=NAME)
    bill = Bill({_key(item): item for page in pages for item in page["Items"]})
    before = bill.stored
    db.meta.events.register("provide-client-params", bill.note)
    waking = replace(gate, workers=SimpleNamespace(wake=owed.extend))
    for _ in range(REFUNDS):
        refund(waking, deployment.key, new_charge(deployment.stripe.books))
        for job in jobs(gate, [*dict.fromkeys(owed)]):
            job()
        owed.clear()
    sweep(gate)
    return bill, bill.stored - before


def _key(item: Item) -> tuple[str, str]:
    return item["pk"]["S"], item["sk"]["S"]


def _size(item: Item) -> int:
    return sum(len(name) + len(next(iter(value.values()))) for name, value in item.items())


def _places(item: Item) -> set[tuple[str, str, str]]:
    indexes = [name.removesuffix("_pk") for name in item if name.endswith("_pk")]
    return {(index, item[f"{index}_pk"]["S"], item[f"{index}_sk"]["S"]) for index in indexes}
