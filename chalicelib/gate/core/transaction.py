"""Reads and writes that commit together, and only if nothing that they rested on has changed."""

from collections.abc import Iterable
from typing import Any, TypeVar, cast

from chalicelib.gate.core import records
from chalicelib.gate.core.ports import (
    Change,
    Effect,
    Key,
    PendingWork,
    Row,
    Store,
    UnavailableError,
)
from chalicelib.gate.core.records import Ref

T = TypeVar("T")


class Transaction:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._rows: dict[Key, Row | None] = {}
        self._values: dict[Key, object] = {}
        self._relied_on: dict[Key, None] = {}
        self._written: dict[Key, Ref[Any]] = {}
        self._quiet: set[Key] = set()

    def load(self, *refs: Ref[Any] | None) -> None:
        """Fetch, in one round trip, whatever has not been fetched yet."""
        if wanted := {ref.key: None for ref in refs if ref and ref.key not in self._rows}:
            self._rows |= {**wanted, **self._store.read([*wanted])}

    def peek(self, ref: Ref[T]) -> T | None:
        """Read a record. The commit goes ahead even if it has changed since."""
        if ref.key not in self._values:
            self.load(ref)
            row = self._rows[ref.key]
            self._values[ref.key] = records.decode(ref.kind, row) if row else None
        return cast("T | None", self._values[ref.key])

    def get(self, ref: Ref[T]) -> T | None:
        """Read a record, and make the commit depend on it, or on its absence."""
        self._relied_on[ref.key] = None
        return self.peek(ref)

    def row(self, key: Key) -> Row | None:
        """`get`, without decoding it."""
        self.load(Ref(object, key))
        self._relied_on[key] = None
        return self._rows[key]

    def peek_all(self, refs: Iterable[Ref[T]]) -> list[T]:
        """Those that exist, in one round trip."""
        self.load(*(wanted := list(refs)))
        return [value for value in map(self.peek, wanted) if value is not None]

    def require(self, ref: Ref[T]) -> T:
        """`get`, for a record that is never deleted."""
        value = self.get(ref)
        if value is None:
            raise LookupError(f"{ref.key} is missing from the store")
        return value

    def put(self, ref: Ref[T], value: T | None) -> None:
        """Write a record, or with None delete it. One that was not read must not exist."""
        self._rows.setdefault(ref.key, None)
        self._values[ref.key] = value
        self._written[ref.key] = ref

    def wake_nobody_for(self, ref: Ref[Any]) -> None:
        """For pending work that the caller is about to do itself."""
        self._quiet.add(ref.key)

    def abandon(self) -> None:
        """Commit nothing after all."""
        self._written.clear()

    def is_current(self) -> bool:
        """Whether the store says that all that was read is still as it was."""
        try:
            found = self._store.read([*self._rows]) if self._rows else {}
        except UnavailableError:
            return False
        read = {key: row.version for key, row in self._rows.items() if row}
        return read == {key: row.version for key, row in found.items()}

    def urgent(self, now: int) -> list[PendingWork]:
        """The work that was written and is due now, for which a worker should be woken."""
        loud = (key for key in self._written if key not in self._quiet)
        queues = {key: records.urgent_queue(self._values[key], now) for key in loud}
        return [PendingWork(queue, key) for key, queue in queues.items() if queue]

    def commit(self, version: str, *, after_doubt: bool = False) -> bool:
        if not self._written:
            # The commit in doubt may have landed between these reads, and look like another's.
            return not after_doubt or self.is_current()
        changes = []
        for key in self._relied_on | self._written:
            effect: Row | Effect = Effect.CHECK
            if ref := self._written.get(key):
                value = self._values[key]
                effect = Effect.DELETE if value is None else records.encode(ref, value, version)
            row = self._rows[key]
            changes.append(Change(key, row.version if row else None, effect))
        return self._store.commit(changes)
