"""A World's store: SQLite within DynamoDB's limits, until a test needs the emulator's table.

moto takes twenty times as long over a commit. `make test-dynamodb` uses it from the start.
"""

from dataclasses import replace
from pathlib import Path

from chalicelib.adapters.dynamodb import _row
from chalicelib.adapters.sqlite import SqliteStore
from chalicelib.gate.core.pending_work import chunks
from chalicelib.gate.core.ports import MAX_CHANGES, Change, Index, Key, Row

MAX_ROW_BYTES, MAX_COMMIT_BYTES = 400 * 1024, 4 * 1024 * 1024
MAX_PARTITION_BYTES, MAX_SORT_BYTES = 2048, 1024


class Table:
    def __init__(self, dynamodb):
        self._dynamodb = dynamodb
        self._store = SqliteStore(Path(":memory:"))
        # A store does not give back where a row is listed, which moving it needs.
        self._written = {}

    def read(self, keys):
        for key in keys:
            _check_key(key)
        return self._store.read(keys)

    def list(self, listing):
        assert 0 < len(listing.partition.encode()) <= MAX_PARTITION_BYTES
        return self._store.list(listing)

    def commit(self, changes):
        rows = [change.effect for change in changes if isinstance(change.effect, Row)]
        sizes = [len(row.body.encode()) for row in rows]
        assert 0 < len({change.key for change in changes}) == len(changes) <= MAX_CHANGES
        assert max(sizes, default=0) < MAX_ROW_BYTES and sum(sizes) < MAX_COMMIT_BYTES
        for key in (key for row in rows for key in (row.key, *row.places.values())):
            _check_key(key)
        self._written |= {(row.key, row.version): row for row in rows}
        return self._store.commit(changes)

    def load(self, items):
        self._store, self._written = SqliteStore(Path(":memory:")), {}
        rows = [
            replace(_row(item), places=_places(item), summary=item.get("summary", {}).get("S", ""))
            for item in items
        ]
        for some in chunks(rows, MAX_CHANGES):
            assert self.commit([Change(row.key, None, row) for row in some])

    def move_to_dynamodb(self):
        if self._store is not self._dynamodb:
            changes = [Change(row.key, None, row) for row in self._rows()]
            for first in range(0, len(changes), 25):
                assert self._dynamodb.commit(changes[first : first + 25])
            self._store = self._dynamodb

    def _rows(self):
        found = self._store.read(sorted({key for key, _ in self._written}))
        return [self._written[key, row.version] for key, row in found.items()]


def _places(item):
    listed = (index for index in Index if f"{index}_pk" in item)
    return {index: Key(item[f"{index}_pk"]["S"], item[f"{index}_sk"]["S"]) for index in listed}


def _check_key(key):
    assert 0 < len(key.partition.encode()) <= MAX_PARTITION_BYTES, key
    assert 0 < len(key.sort.encode()) <= MAX_SORT_BYTES, key
