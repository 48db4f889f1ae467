"""A damaged mark or event stops no payment, and costs the log no receipt."""

import json

import pytest

from chalicelib.domain.log.verify import verify
from chalicelib.domain.text import MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.journal.seal import export
from tests.support.crowd import damage, in_memory
from tests.support.faults import intercept
from tests.support.visitor import Visitor
from tests.support.workers import Woken


@pytest.fixture
def world(world):
    return in_memory(world)


def sealed(world, request_id):
    lines = list(export(world.gate, world.gate.read(records.LOG_HEAD)))
    assert verify(map(json.dumps, lines)).flaw is None
    return [line["status"] for line in lines if line.get("request") == request_id]


def published(world, request_id):
    """An event may go out twice, and is then the same."""
    pushes = {push.message: push for push in world.topic.of_type("gate_request.updated")}.values()
    return [p.attributes["status"] for p in pushes if p.attributes["request"] == request_id]


def test_an_outcome_is_recorded_and_each_receipt_is_sealed_once(world):
    held = world.held()
    world.sweep()
    page = world.page(held)

    def spoil():
        damage(world, records.unsealed(held, 2).key)

    with intercept(world, "store.commit", matching="executing", after=True, do=spoil):
        world.click(page, "approve")

    assert (world.status(held), world.refunded()) == ("executed", 30000)
    assert Visitor(world).sign_in().open(f"/requests/{held}").text.count("Sealed") == 1
    world.sweep(after=MINUTE, times=2)
    assert sealed(world, held) == ["held", "executing", "executed"]
    assert published(world, held) == ["held", "executing", "executed"]
    assert not list(world.gate.rows(records.WorkQueue.UNSEALED.due_by(None)))


def test_an_event_that_is_damaged_under_a_worker_holds_up_no_others(world):
    Woken(world)
    broken, whole = (world.submit(charge=world.new_charge()).json["id"] for _ in range(2))
    key = records.outbox_item(broken, records.event_name(1)).key

    with intercept(world, "topic.publish", do=lambda: damage(world, key)):
        world.sweep()

    assert published(world, whole) == ["executing", "executed"]
    left = [row.key for row in world.gate.rows(records.WorkQueue.PUSHES.due_by(None))]
    assert left == [key]
