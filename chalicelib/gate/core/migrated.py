"""Whether the table has been migrated, which the gate-wide lists and the ledgers rest on."""

from dataclasses import replace

from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import PendingWork, UnavailableError
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.core.state import Migration
from chalicelib.gate.core.transaction import Transaction


def has_agents(gate: Gate) -> bool:
    return bool(gate.store.list(replace(records.AGENTS, limit=1)).rows)


def mark_if_new(gate: Gate, tx: Transaction) -> None:
    """For the commit that adds an agent. A table that has none has nothing to migrate."""
    if tx.peek(records.MIGRATION) is None and not has_agents(gate):
        tx.put(records.MIGRATION, Migration(done=True))


def migration(gate: Gate, tx: Transaction | None = None) -> Migration:
    """How far it has got. A table with no agents has nothing to migrate."""
    return (tx or gate.begin()).peek(records.MIGRATION) or Migration(done=not has_agents(gate))


def require_migrated(gate: Gate, tx: Transaction | None = None) -> Migration:
    if (progress := migration(gate, tx)).done:
        return progress
    if progress == Migration():  # It has not begun, and need not wait for the sweeper.
        gate.workers.wake([PendingWork(WorkQueue.MIGRATION, records.MIGRATION.key)])
    raise UnavailableError(
        "The gate is migrating its records after an upgrade, or will once the new release is "
        "deployed. Try again a minute after that."
    )
