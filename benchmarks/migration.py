"""Migrating a table of release 0.1.0 with 100,000 requests, by sweeps and workers."""

import json
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.model import Model
from benchmarks.rig import Figure
from chalicelib.domain.ids import make_id
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import catalog, records
from chalicelib.gate.core.migrated import migration
from chalicelib.gate.core.ports import Change, Effect, Index, Key, Row
from chalicelib.gate.migrations.table import migrate
from chalicelib.gate.query.entries import ids_in
from tests.compatibility.record import RELEASES, read_items

REQUESTS = 100_000


def measure() -> Iterator[Figure]:
    model = Model()
    gate, _ = model.new_gate()
    (agent,) = model.rows.list(records.AGENTS).rows
    new = model.rows.rows[records.MIGRATION.key]
    model.rows.commit([Change(new.key, new.version, Effect.DELETE)])
    model.rows.commit([Change(agent.key, agent.version, replace(agent, format=1, places={}))])
    for row in _paid_by_0_1_0(agent.key.sort, gate.now()):
        model.rows.commit([Change(row.key, None, row)])
    model.wait(2)
    model.charge_cpu, began = True, model.now()

    instant = replace(gate, store=model.rows)
    while not migration(instant).done:
        # One invocation, of the sweeper or of the worker that the last one woke.
        model.scheduler.spawn(lambda: migrate(gate.within()))
        model.scheduler.run()

    minutes = (model.now() - began) / 60
    yield Figure(f"Migrating {REQUESTS:,} requests", minutes, unit="min")
    listed = sum(1 for _ in ids_in(instant, catalog.at_rest(Status.EXECUTED), REQUESTS))
    yield Figure("  missing from the lists afterwards", REQUESTS - listed, 0, "")
    ledgers = (records.customer_ledger(f"cus_{n}") for n in range(REQUESTS))
    filed = sum(len(ledger.entries) for ledger in instant.begin().peek_all(ledgers))
    yield Figure("  missing from the ledgers, or in them twice", abs(REQUESTS - filed), 0, "")


def _paid_by_0_1_0(agent: str, now: int) -> Iterator[Row]:
    """Copies of a refund that it stored, each for another customer, over the last 12 days."""
    release = RELEASES / "0.1.0"
    paid = json.loads((release / "scene.json").read_text())["requests"]["paid"]
    (text,) = (
        item["body"]["S"]
        for item in read_items(release)
        if (item["pk"]["S"], item["sk"]["S"]) == (paid["id"], "request")
    )
    for number in range(REQUESTS):
        at = now - 10 * (number + 1)
        name = make_id("gr", at, number)
        body = text
        for old, new in (
            (paid["id"], name),
            (paid["agent"], agent),
            (paid["customer"], f"cus_{number}"),
            (paid["target"], f"ch_{number}"),
            (str(paid["created"]), str(at)),
        ):
            body = body.replace(old, new)
        yield Row(Key(name, "request"), "0", 1, body, {Index.AGENT: Key(agent, name)})
