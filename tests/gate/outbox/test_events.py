"""An event shows its request as it was at that change, however late it goes out."""

import json

from chalicelib.domain.text import MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.ports import Change, Row, UnavailableError
from chalicelib.gate.outbox.sns import publish
from tests.support.faults import intercept
from tests.support.workers import Woken


def shown(world):
    pushes = world.topic.of_type("gate_request.updated")
    return [json.loads(push.message)["data"]["object"] for push in pushes]


def owed(world):
    return list(world.gate.each(OutboxItem, records.WorkQueue.PUSHES.due_by(None)))


def test_events_that_waited_through_an_outage_each_show_their_own_moment(world):
    world.topic.down = True
    held = world.held()
    while_held = world.request(held)
    world.sweep()
    world.approve(held)
    world.topic.down = False

    world.sweep(after=MINUTE)

    first, second, third = shown(world)
    assert first == while_held
    assert (second["status"], second["result"], len(second["reviews"])) == ("executing", None, 1)
    assert third == world.request(held)
    assert owed(world) == []


def test_a_change_in_the_middle_of_a_failed_delivery_alters_no_earlier_event(world):
    world.topic.down = True
    held = world.held()
    world.clock.advance(MINUTE)
    with intercept(world, "topic.publish", do=lambda: world.approve(held)):
        publish(world.gate, owed(world))
    world.topic.down = False

    world.sweep(after=MINUTE)

    events = [json.loads(push.message) for push in world.topic.of_type("gate_request.updated")]
    statuses = {event["sequence"]: event["data"]["object"]["status"] for event in events}
    assert statuses == {1: "held", 2: "executing", 3: "executed"}


def test_a_claim_whose_reply_was_lost_is_still_acted_on(world):
    Woken(world)
    world.submit()

    def lost():
        raise UnavailableError("DynamoDB could not be reached.")

    with intercept(world, "store.commit", after=True, do=lost):
        publish(world.gate, owed(world))

    assert [each["status"] for each in shown(world)] == ["executing", "executed"]


def test_an_unreadable_request_holds_up_no_event(world):
    Woken(world)
    broken, whole = (world.submit(charge=world.new_charge()).json["id"] for _ in range(2))
    key = records.request(broken).key
    row = world.gate.store.read([key])[key]
    world.gate.store.commit([Change(key, row.version, Row(key, "damaged", row.format, "{}"))])

    publish(world.gate, owed(world))

    assert sorted(each["id"] for each in shown(world)) == sorted([broken, whole] * 2)
