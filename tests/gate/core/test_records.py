"""What is stored stays readable, whatever becomes of the rules for input."""

import dataclasses
import json
import typing
from dataclasses import replace

import pytest

from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import Change
from chalicelib.gate.journal.changes import IllegalChangeError, record
from tests.support.actions import by_json, made
from tests.support.world import OPERATOR


def row_of(world, request_id):
    key = records.request(request_id).key
    return world.gate.store.read([key])[key]


def test_a_request_that_today_would_be_refused_is_still_read(world):
    row = row_of(world, world.held())
    body = json.loads(row.body)
    body["action"] |= {"reason": "no_longer_a_reason", "metadata": {"[": "x" * 999}, "gone": 1}

    request = records.decode(Request, replace(row, body=json.dumps(body)))

    assert request.action.params["reason"] == "no_longer_a_reason"


def test_a_row_from_a_later_release_is_refused(world):
    row = row_of(world, world.held())

    with pytest.raises(RuntimeError, match="later release"):
        records.decode(Request, replace(row, format=row.format + 1))


def parts_of(kind, seen):
    if dataclasses.is_dataclass(kind) and kind not in seen:
        seen.add(kind)
        for hint in typing.get_type_hints(kind).values():
            parts_of(hint, seen)
    for part in typing.get_args(kind):
        parts_of(part, seen)
    return seen


def test_a_field_that_can_be_none_has_that_default_since_none_is_not_stored():
    makers = (
        typing.get_type_hints(f).get("return")
        for f in vars(records).values()
        if callable(f) and getattr(f, "__module__", "") == records.__name__
    )
    kinds = {ref.kind for ref in vars(records).values() if isinstance(ref, records.Ref)}
    stored = parts_of(tuple[(*filter(None, makers), *kinds)], set())

    lacking = [
        f"{kind.__name__}.{field.name}"
        for kind in stored
        for field in dataclasses.fields(kind)
        if type(None) in typing.get_args(typing.get_type_hints(kind)[field.name])
        if field.default is not None
    ]

    assert Request in stored and lacking == []


def test_an_illegal_change_of_status_raises_and_writes_nothing(world):
    ref = records.request(world.held())

    def pay_without_sending(tx):
        record(world.gate, tx, replace(tx.require(ref), status=Status.EXECUTED), OPERATOR)

    with pytest.raises(IllegalChangeError):
        world.gate.transact(pay_without_sending)
    assert world.gate.read(ref).status is Status.HELD


def test_a_payment_that_format_1_held_is_sent_as_stripe_takes_it(world):
    world.books.find("customer", world.customer)["default_source"] = "card_1"
    held = by_json(world, "payment", amount=30000).json["id"]
    row = row_of(world, held)
    new = json.loads(row.body)
    call = new["sender"]["call"]
    call["params"] = call["params"].replace("off_session", "error_on_requires_action")
    old = {name: new[name] for name in new.keys() - {"snapshot", "changed_at", "hold"}} | new[
        "hold"
    ]
    old |= {"sender": "gate", "call": call, "picture": new["snapshot"], "since": new["changed_at"]}
    world.gate.store.commit(
        [Change(row.key, row.version, replace(row, format=1, body=json.dumps(old)))]
    )

    world.approve(held)

    assert [intent["status"] for intent in made(world, "payment")] == ["succeeded"]
