"""One suite for every store."""

import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Barrier

import pytest

from chalicelib.adapters.dynamodb import DynamoStore, table_definition
from chalicelib.adapters.sqlite import SqliteStore
from chalicelib.gate.core.ports import MAX_CHANGES, Change, Effect, Index, Key, Listing, Row
from tests.simulation.memory import MemoryStore
from tests.support.world import shared_aws

A, B = Key("p", "a"), Key("p", "b")


@pytest.fixture(params=["moto", "ministack", "sqlite", "simulator"])
def store(request, tmp_path):
    if request.param == "simulator":
        return MemoryStore()
    if request.param == "sqlite":
        return SqliteStore(tmp_path / "store.db")
    aws, name = shared_aws(request.getfixturevalue(request.param)), uuid.uuid4().hex
    aws.client("dynamodb").create_table(**table_definition(name))
    return DynamoStore(aws, name)


def put(key, version="v1", *, over=None, body="{}", places=None):
    return Change(key, over, Row(key, version, 1, body, places or {}))


def versions(store, *keys):
    return {key: row.version for key, row in store.read(keys).items()}


def walk(store, partition="p", **options):
    found, after = [], options.pop("after", None)
    while True:
        page = store.list(Listing(partition, after=after, **options))
        assert len(page.rows) <= options.get("limit", 100)
        found += [row.key.sort for row in page.rows]
        if (after := page.more) is None:
            return "".join(found)


@pytest.mark.parametrize("body", ['{"é": "\U0001f4b8\\u0000"}', "0123456789" * 50_000], ids=len)
def test_a_row_reads_back_as_written(store, body):
    assert store.commit([put(A, body=body)])

    (row,) = store.read([A, B]).values()
    assert (row.key, row.version, row.format, row.body) == (A, "v1", 1, body)


def test_a_write_needs_the_version_that_was_read(store):
    assert not store.commit([put(A, over="v0")])
    assert store.commit([put(A)])
    assert not store.commit([put(A, "v2")])
    assert not store.commit([put(A, "v2", over="v0")])
    assert store.commit([put(A, "v2", over="v1")])
    assert versions(store, A) == {A: "v2"}


@pytest.mark.parametrize("effect", list(Effect))
@pytest.mark.parametrize("expected", [None, "v0"])
def test_one_failed_condition_stops_every_write(store, effect, expected):
    store.commit([put(B)])

    assert not store.commit([put(A), Change(B, expected, effect)])
    assert versions(store, A, B) == {B: "v1"}


def test_a_check_changes_nothing_and_a_delete_removes(store):
    assert store.commit([put(A), Change(B, None, Effect.CHECK)])
    assert store.commit([Change(A, "v1", Effect.CHECK), put(B)])
    assert store.commit([Change(B, "v1", Effect.DELETE)])
    assert versions(store, A, B) == {A: "v1"}


def test_the_largest_commit_and_a_read_of_more(store):
    keys = [Key("p", f"{n:03}") for n in range(MAX_CHANGES + 20)]

    assert store.commit([put(key) for key in keys[:MAX_CHANGES]])
    assert store.commit([put(key) for key in keys[MAX_CHANGES:]])
    assert store.read(keys).keys() == set(keys)


@pytest.mark.parametrize("index", [None, Index.DUE])
def test_a_listing_is_ordered_bounded_and_paged(store, index):
    store.commit([put(Key("p", s), places={Index.DUE: Key("p", s)}) for s in "cBeda~"])
    store.commit([put(Key("q", "b"), places={Index.DUE: Key("q", "b")})])

    for limit in (1, 2, 100):
        options = {"index": index, "limit": limit}
        assert walk(store, **options) == "Bacde~"
        assert walk(store, descending=True, **options) == "~edcaB"
        assert walk(store, after="a", until="e", **options) == "cde"
        assert walk(store, after="e", until="b", descending=True, **options) == "dc"
        assert walk(store, after="e", until="a", **options) == ""
    assert walk(store, "none", index=index) == ""


def test_an_index_can_be_listed_by_its_keys_alone(store):
    store.commit([put(key, places={Index.GATE: Key("all", f"{key.sort}/1")}) for key in (A, B)])

    first = store.list(Listing("all", Index.GATE, limit=1, keys_only=True))
    rest = store.list(Listing("all", Index.GATE, after=first.more, keys_only=True))

    assert (first.rows, first.entries, rest.entries) == ([], [(A, "a/1", "")], [(B, "b/1", "")])


def test_only_the_summary_index_gives_a_rows_summary(store):
    places = {Index.GATE: Key("all", "1"), Index.SUMMARY: Key("all", "1")}
    for over, text in ((None, "first"), ("v1", "second")):
        change = put(A, over=over, places=places)
        assert store.commit([replace(change, effect=replace(change.effect, summary=text))])

    found = [store.list(Listing("all", index, keys_only=True)).entries for index in places]

    assert found == [[(A, "1", "")], [(A, "1", "second")]]


def test_a_file_from_before_the_gate_wide_index_gains_it(tmp_path):
    with closing(SqliteStore(path := tmp_path / "store.db")) as store:
        store.commit([put(A)])
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "DROP INDEX by_gate; ALTER TABLE rows DROP gate_pk; ALTER TABLE rows DROP gate_sk; "
            "DROP INDEX by_summary; ALTER TABLE rows DROP summary_pk; "
            "ALTER TABLE rows DROP summary_sk; ALTER TABLE rows DROP summary; "
            "PRAGMA user_version = 1"
        )

    assert store.commit([put(A, over="v1", places={Index.GATE: Key("all", "1")})])
    assert walk(store, "all", index=Index.GATE) == "a"


def test_a_row_moves_between_places_and_leaves_them(store):
    store.commit([put(A, places={Index.STATUS: Key("held", "1")})])
    store.commit([put(A, "v2", over="v1", places={Index.STATUS: Key("paid", "1")})])
    assert [walk(store, at, index=Index.STATUS) for at in ("held", "paid")] == ["", "a"]

    store.commit([Change(A, "v2", Effect.DELETE)])
    assert walk(store, "paid", index=Index.STATUS) == ""


@pytest.mark.parametrize("store", ["moto", "ministack", "sqlite"], indirect=True)
def test_a_race_has_one_winner(store):
    start = Barrier(8)

    def race(name):
        start.wait()
        return [store.commit([put(Key(str(n), s), name) for s in "ab"]) for n in range(10)]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(race, "01234567"))

    for n, won in enumerate(zip(*results, strict=True)):
        held = versions(store, Key(str(n), "a"), Key(str(n), "b"))
        assert sum(won) == 1 and set(held.values()) == {str(won.index(True))}
