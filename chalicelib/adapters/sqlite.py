"""The store in one SQLite file, for a gate on a laptop."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path

from chalicelib.gate.core.ports import (
    Change,
    Effect,
    Entry,
    Index,
    Key,
    Listing,
    Page,
    Row,
    UnavailableError,
)

# Kept in the file's `user_version`. The rows inside have a format of their own.
_LAYOUT = 3

_PLACES = [f"{index}_{part}" for index in Index for part in ("pk", "sk")]
_SCHEMA = [
    f"""CREATE TABLE IF NOT EXISTS rows (
        pk TEXT NOT NULL, sk TEXT NOT NULL, version TEXT NOT NULL, format INTEGER NOT NULL,
        body TEXT NOT NULL, {", ".join(f"{column} TEXT" for column in _PLACES)},
        summary TEXT, UNIQUE (pk, sk)
    )""",
    *(
        f"CREATE INDEX IF NOT EXISTS by_{index} ON rows ({index}_pk, {index}_sk) "
        f"WHERE {index}_pk IS NOT NULL"
        for index in Index
    ),
    f"PRAGMA user_version = {_LAYOUT}",
]
# The columns that each layout added.
_ADDED = {2: ["gate_pk", "gate_sk"], 3: ["summary_pk", "summary_sk", "summary"]}
_COLUMNS = "pk, sk, version, format, body"
_ENTRY = "pk, sk, summary"
_BY_KEY = "WHERE pk = ? AND sk = ?"
_KEYS_AT_ONCE = 100


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def read(self, keys: Sequence[Key]) -> Mapping[Key, Row]:
        rows = {}
        with self._connected() as db:
            for first in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[first : first + _KEYS_AT_ONCE]
                for pk, sk, *rest in db.execute(_select(len(some)), [*chain(*some)]):
                    key = Key(pk, sk)
                    rows[key] = Row(key, *rest)
        return rows

    def list(self, listing: Listing) -> Page:
        prefix = f"{listing.index}_" if listing.index else ""
        beyond, within, order = ("<", ">=", "DESC") if listing.descending else (">", "<=", "ASC")
        bounds = {beyond: listing.after, within: listing.until}
        given = {operator: bound for operator, bound in bounds.items() if bound is not None}
        query = (
            f"SELECT {_ENTRY if listing.keys_only else _COLUMNS}, {prefix}sk FROM rows "
            f"WHERE {prefix}pk = ?"
            + "".join(f" AND {prefix}sk {operator} ?" for operator in given)
            + f" ORDER BY {prefix}sk {order} LIMIT ?"
        )
        with self._connected() as db:
            values = (listing.partition, *given.values(), listing.limit + 1)
            found = db.execute(query, values).fetchall()
        page = found[: listing.limit]
        more = page[-1][-1] if len(found) > len(page) else None
        if listing.keys_only:
            held = listing.index is Index.SUMMARY
            return Page(
                [],
                more,
                [Entry(Key(pk, sk), at, text if held else "") for pk, sk, text, at in page],
            )
        return Page([Row(Key(*columns[:2]), *columns[2:5]) for columns in page], more)

    def commit(self, changes: Sequence[Change]) -> bool:
        with self._connected() as db, db:
            db.execute("BEGIN IMMEDIATE")
            if all(_applied(db, change) for change in changes):
                return True
            db.rollback()
            return False

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except sqlite3.Error as error:
                raise UnavailableError(f"Cannot use {self._path}: {error}.") from None

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, timeout=0.5, isolation_level=None, check_same_thread=False)
        try:
            (layout,) = db.execute("PRAGMA user_version").fetchone()
            if layout > _LAYOUT:
                raise sqlite3.DatabaseError("a later release of Payonce wrote it, so upgrade")
            # A commit then survives SIGKILL. A power cut can lose the last few, and spoils nothing.
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            # A checkpoint waits for the disk, and by default one would come every 30 refunds.
            db.execute("PRAGMA wal_autocheckpoint = 8000")
            if layout < _LAYOUT:
                _lay_out(db)
        except sqlite3.Error:
            db.close()
            raise
        return db


def _lay_out(db: sqlite3.Connection) -> None:
    """In one transaction, since another process may be opening the file too."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        (layout,) = db.execute("PRAGMA user_version").fetchone()
        lacking = (name for since in _ADDED if 0 < layout < since for name in _ADDED[since])
        for statement in (*(f"ALTER TABLE rows ADD COLUMN {n} TEXT" for n in lacking), *_SCHEMA):
            db.execute(statement)


@cache
def _select(count: int) -> str:
    """One statement, since each takes the file's lock. CROSS makes it look each key up."""
    wanted = ", ".join(["(?, ?)"] * count)
    return (
        f"SELECT {_COLUMNS} FROM (VALUES {wanted}) CROSS JOIN rows ON pk = column1 AND sk = column2"
    )


@cache
def _writes(*indexes: Index) -> tuple[str, str]:
    """The INSERT and the UPDATE for a row that has a place in these indexes, and in no other."""
    places = [f"{index}_{part}" for index in indexes for part in ("pk", "sk")]
    given = ["version", "format", "body", "summary", *places]
    changes = [f"{name} = ?" for name in given] + [f"{n} = NULL" for n in _PLACES if n not in given]
    columns, values = ", ".join(given), "?, " * len(given)
    return (
        f"INSERT OR IGNORE INTO rows ({columns}, pk, sk) VALUES ({values}?, ?)",
        f"UPDATE rows SET {', '.join(changes)} {_BY_KEY} AND version = ?",
    )


def _applied(db: sqlite3.Connection, change: Change) -> bool:
    key, expected, row = change.key, change.expected_version, change.effect
    if isinstance(row, Row):
        insert, update = _writes(*row.places)
        values = (
            row.version,
            row.format,
            row.body,
            row.summary,
            *chain(*row.places.values()),
            *key,
        )
        if expected is None:
            return db.execute(insert, values).rowcount == 1
        return db.execute(update, (*values, expected)).rowcount == 1
    found = db.execute(f"SELECT version FROM rows {_BY_KEY}", key).fetchone()
    if row is Effect.DELETE:
        db.execute(f"DELETE FROM rows {_BY_KEY}", key)
    return bool((found and found[0]) == expected)
