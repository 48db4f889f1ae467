"""The tables that earlier releases left are migrated whole, however often that is cut off."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

from chalicelib.domain.documents import digest
from chalicelib.domain.log.receipts import Receipt
from chalicelib.domain.log.verify import verify
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.migrated import migration
from chalicelib.gate.core.ports import Change, Effect, Index, Key, Listing, UnavailableError
from chalicelib.gate.journal.seal import export
from chalicelib.gate.migrations.table import migrate
from chalicelib.gate.operate import admin
from chalicelib.gate.query.agents import agents_from
from chalicelib.gate.query.entries import hold_summaries
from chalicelib.gate.query.requests import Filter, list_stored
from tests.compatibility.record import RELEASES
from tests.simulation.memory import MemoryStore
from tests.support.command import payonce
from tests.support.faults import CrashError, intercept, watching
from tests.support.visitor import Visitor
from tests.support.workers import Woken
from tests.support.world import OPERATOR


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request):
    return RELEASES / request.param


@pytest.fixture
def keys(items):
    return [Key(item["pk"]["S"], item["sk"]["S"]) for item in items]


@pytest.fixture
def old(opened, items, keys):
    """In memory, where a test can see every row with its places."""
    rows = opened.gate.store.read(keys)

    def placed(key, item):
        names = (index for index in Index if f"{index}_pk" in item)
        places = {index: Key(item[f"{index}_pk"]["S"], item[f"{index}_sk"]["S"]) for index in names}
        return replace(rows[key], places=places)

    opened.change_gate(store=MemoryStore(rows=map(placed, keys, items)))
    return opened


def contents(store):
    return {key: (row.format, row.body, row.places, row.summary) for key, row in store.rows.items()}


def listed(world, status=None):
    return {request.id for request in list_stored(world.gate, Filter(status=status), page=100)}


def logged(world):
    lines = list(export(world.gate, world.gate.read(records.LOG_HEAD)))
    assert verify(map(json.dumps, lines)).flaw is None
    return sorted(line["id"] for line in lines if line.get("object") == "receipt")


def stored_receipts(world):
    rows = (row for key, row in world.gate.store.rows.items() if key.sort.startswith("receipt/"))
    return sorted(records.decode(Receipt, row).link.id for row in rows)


def overwrite(world, row):
    assert world.gate.store.commit([Change(row.key, row.version, row)])


@pytest.mark.parametrize("lands", [False, True])
def test_killed_at_any_commit_it_ends_with_the_same_table(old, lands):
    rows, now = list(old.gate.store.rows.values()), old.clock.now()
    old.change_gate(clock=SimpleNamespace(now=lambda: now, sleep=lambda _: None))
    migrate(old.gate)
    expected = contents(old.gate.store)

    for fatal in count():
        old.change_gate(store=(store := MemoryStore(rows=rows)))
        commits = count()

        def dying(name, _, make_the_call, commits=commits, fatal=fatal):
            if name != "store.commit" or next(commits) != fatal:
                return make_the_call()
            if lands:
                make_the_call()
            raise CrashError

        with watching(old, dying), suppress(CrashError):
            migrate(old.gate)
        if next(commits) <= fatal:
            break
        migrate(old.gate)
        assert contents(store) == expected, fatal

    assert fatal > 6


def test_two_workers_at_once_file_nothing_twice(old):
    rows, now = list(old.gate.store.rows.values()), old.clock.now()
    old.change_gate(clock=SimpleNamespace(now=lambda: now, sleep=lambda _: None))
    migrate(old.gate)
    expected = contents(old.gate.store)
    old.change_gate(store=(store := MemoryStore(rows=rows)))
    other = old.gate

    with intercept(old, "store.commit", matching="history/", do=lambda: migrate(other)):
        migrate(old.gate)

    assert contents(store) == expected


def test_a_payment_is_refused_meanwhile_and_its_retry_is_paid_once(old):
    woken, charge = Woken(old), old.new_charge(customer=old.books.add_customer()["id"])
    admin.set_freeze(old.gate, False, OPERATOR)

    early = old.submit(charge=charge, amount=100, key="early")

    assert (early.status_code, old.stripe.writes) == (503, [])
    assert "moved nothing" in early.text and early.headers["Stripe-Should-Retry"] == "true"
    woken.work()
    assert old.submit(charge=charge, amount=100, key="early").json["status"] == "executed"
    assert old.refunded(charge) == 100


def test_no_list_is_shown_short_and_afterwards_each_is_whole(old, keys, scene):
    with pytest.raises(UnavailableError, match="migrating"):
        listed(old)

    migrate(old.gate)

    assert listed(old) == {key.partition for key in keys if key.sort == "request"}
    for request in scene["requests"].values():
        assert request["id"] in listed(old, Status(request["status"]))


def test_the_earlier_release_can_read_no_agent_before_any_request_is_touched(old):
    def check():
        assert {row.format for row in old.gate.rows(records.AGENTS)} == {2}

    with intercept(old, "store.commit", matching="gr_", do=check):
        migrate(old.gate)


def test_a_worker_goes_on_where_the_sweeper_ran_out_of_time(old):
    woken = Woken(old)

    migrate(old.gate.within(0))
    assert not migration(old.gate).done
    woken.work()

    assert migration(old.gate).done


def test_every_receipt_is_sealed_once_even_if_a_hold_is_decided_first(old, scene):
    old.call("POST", f"/v1/gate/requests/{scene['requests']['duplicate']['id']}/cancel")

    old.sweep(after=MINUTE, times=6)

    assert old.status(scene["requests"]["duplicate"]["id"]) == "canceled"
    assert logged(old) == stored_receipts(old)
    for queue in ("unsealed", "loose", "events"):
        assert not list(old.gate.rows(Listing(queue, Index.DUE)))


@pytest.mark.parametrize("release", [RELEASES / "0.2.0"])
def test_each_event_that_was_owed_shows_its_own_moment(old, keys):
    rows = old.gate.store.read([key for key in keys if key.sort == "loose"]).values()
    owed = [
        (row.key.partition, e["sequence"]) for row in rows for e in json.loads(row.body)["events"]
    ]

    old.sweep(after=MINUTE, times=2)

    events = (json.loads(push.message) for push in old.topic.of_type("gate_request.updated"))
    shown = {event["id"]: event["data"]["object"]["status"] for event in events}
    assert owed
    for name, sequence in owed:
        then = old.gate.read(records.receipt(name, sequence)).content["status"]
        assert shown[f"evt_{name}_{sequence}"] == then


@pytest.mark.parametrize("release", [RELEASES / "0.2.0"])
def test_the_log_says_what_a_damaged_row_left_unsealed(old, keys):
    for row in old.gate.store.read([key for key in keys if key.sort == "loose"]).values():
        overwrite(old, replace(row, body="{"))

    old.sweep(after=MINUTE, times=6)

    assert logged(old) == stored_receipts(old)


def test_what_an_older_command_writes_afterwards_is_sealed_and_listed(old):
    migrate(old.gate)
    before = set(old.gate.store.rows)
    old.add_agent("late")
    for key in set(old.gate.store.rows) - before:
        row = old.gate.store.rows[key]
        if key.sort.startswith("unsealed/"):
            old.gate.store.commit([Change(key, row.version, Effect.DELETE)])
        elif key.sort.startswith("receipt/"):
            overwrite(old, replace(row, format=1, places={Index.DUE: Key("unsealed", "0")}))
        elif key.partition == "agents":
            overwrite(old, replace(row, format=1, places={}))

    old.sweep(after=MINUTE, times=6)

    assert [agent.name for agent in agents_from(old.gate, "late", "", 1)] == ["late"]
    assert logged(old) == stored_receipts(old)


def test_a_request_that_cannot_be_read_is_named_and_is_listed_once_it_is_mended(old, scene):
    paid = scene["requests"]["paid"]["id"]
    row = old.gate.store.rows[records.request(paid).key]
    overwrite(old, replace(row, body="{"))

    migrate(old.gate)
    assert f"cannot read {paid}" in Visitor(old).sign_in().open("/activity").text
    overwrite(old, row)
    old.sweep()

    assert paid in listed(old, Status.EXECUTED) and migration(old.gate).unreadable == ()


def test_no_damaged_row_of_the_log_keeps_the_gate_closed(old, keys):
    for key in keys:
        if key.sort == "loose" or key.sort.startswith("receipt/"):
            overwrite(old, replace(old.gate.store.rows[key], body="{"))

    old.sweep(after=MINUTE)

    assert migration(old.gate).done


@pytest.mark.parametrize("release", [RELEASES / "0.2.0"])
def test_a_receipt_that_was_altered_before_it_is_still_not_sealed(old, keys, caplog):
    loose = next(key for key in keys if key.sort == "loose" and key.partition.startswith("gc_"))
    receipt = old.gate.read(ref := records.receipt(loose.partition, 1))
    content = receipt.content | {"event": "forged"}
    forged = Receipt(replace(receipt.link, hash=digest(content)), content)
    overwrite(old, records.encode(ref, forged, old.gate.store.rows[ref.key].version))

    old.sweep(after=MINUTE, times=3)

    assert receipt.link.id not in logged(old) and "has been altered" in caplog.text


def test_before_the_deploy_a_command_can_stop_an_agent_and_not_otherwise_change_it(opened):
    agent = records.agent("billing-agent").key
    before = opened.gate.store.read([agent])

    rotated = payonce("agent", "rotate", "billing-agent", world=opened)
    assert rotated.code == 1 and opened.gate.store.read([agent]) == before

    for command in (["freeze"], ["unfreeze"], ["freeze", "billing-agent"]):
        assert payonce(*command, world=opened).code == 0
    assert opened.gate.read(records.FREEZE) is None
    assert opened.open("GET", "/v1/gate/health").status_code == 503


def test_one_that_cannot_be_read_is_named_to_no_other_agent_and_stops_no_list(old, scene):
    paid = scene["requests"]["paid"]["id"]
    overwrite(old, replace(old.gate.store.rows[records.request(paid).key], body="{"))
    migrate(old.gate)

    theirs = old.call("GET", "/v1/gate/requests?status=executing", as_agent=old.add_agent("other"))

    assert theirs.status_code == 200 and paid not in theirs.text
    assert hold_summaries(old.gate)
    assert f"cannot read {paid}" in Visitor(old).sign_in().open().text
