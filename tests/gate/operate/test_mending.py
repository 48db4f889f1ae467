"""A damaged row of loose ends stops no payment, and costs the log no receipt."""

import json

import pytest

from chalicelib.domain.log.verify import verify
from chalicelib.domain.text import DAY, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.journal.seal import export, seal
from chalicelib.gate.notify.events import publish_events
from chalicelib.gate.operate.erase import Scope, erase, plan_erasure
from tests.support.crowd import damage, in_memory
from tests.support.faults import intercept
from tests.support.visitor import Visitor
from tests.support.workers import Woken
from tests.support.world import OPERATOR


@pytest.fixture
def world(world):
    return in_memory(world)


def spoil(world, request_id):
    damage(world, records.loose_ends(request_id).key)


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
    for _ in range(3):
        world.submit(charge=world.new_charge(), amount=100)
        world.sweep(after=DAY // 4)
    page = world.page(held)

    with intercept(
        world, "store.commit", matching="executing", after=True, do=lambda: spoil(world, held)
    ):
        world.click(page, "approve")

    assert (world.status(held), world.refunded()) == ("executed", 30000)
    world.sweep(after=MINUTE, times=2)
    assert sealed(world, held) == ["held", "executing", "executed"]
    assert published(world, held) == ["held", "executed"]
    assert world.gate.read(records.loose_ends(held)) is None


@pytest.mark.parametrize("already_sealed", [False, True])
def test_the_sweeper_mends_one_that_no_change_touches(world, already_sealed):
    world.topic.down = True
    paid = world.submit().json["id"]
    world.sweep(times=already_sealed)
    spoil(world, paid)
    world.topic.down = False
    shown = Visitor(world).sign_in().open(f"/requests/{paid}").text
    assert "Paid: $240.00" in shown and "Sealed" not in shown

    world.sweep(after=MINUTE, times=3)

    assert sealed(world, paid) == ["executing", "executed"]
    assert published(world, paid) == ["executed"]
    assert world.gate.read(records.loose_ends(paid)) is None


def test_nothing_is_sealed_on_a_guess_while_a_block_cannot_be_read(world):
    world.topic.down = True
    paid = world.submit().json["id"]
    world.sweep()
    spoil(world, paid)
    damage(world, records.block(1).key)

    world.sweep(after=MINUTE, times=3)

    assert world.gate.read(records.LOG_HEAD).block == 1
    assert world.gate.read(records.loose_ends(paid)).incomplete


def test_one_that_is_damaged_under_a_worker_holds_up_no_others(world):
    Woken(world)
    broken, whole = (world.submit(charge=world.new_charge()).json["id"] for _ in range(2))
    listed = [world.gate.read(records.loose_ends(each)) for each in (broken, whole)]

    with intercept(world, "topic.publish", do=lambda: spoil(world, broken)):
        publish_events(world.gate, [broken, whole])
    seal(world.gate, listed)

    assert sealed(world, whole) == ["executing", "executed"]
    assert world.gate.read(records.loose_ends(whole)) is None


def test_erasing_leaves_no_text_in_one(world):
    paid = world.submit().json["id"]
    spoil(world, paid)

    done = erase(world.gate, plan_erasure(world.gate, Scope(world.customer)), OPERATOR)

    assert done.erased == [paid] and world.gate.read(records.loose_ends(paid)).incomplete
