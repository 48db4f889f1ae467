"""Each change leaves a receipt, and the sweeper seals them into one log."""

import hashlib
import json
from dataclasses import replace

import rfc8785

from chalicelib.domain.documents import digest
from chalicelib.domain.log.receipts import Receipt
from chalicelib.domain.log.verify import verify
from chalicelib.gate.core import records
from chalicelib.gate.journal.policy_texts import kept_policy_text
from chalicelib.gate.journal.seal import export
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.reviewers import remove_reviewer
from chalicelib.policy.decide import decide
from chalicelib.policy.library import Library
from chalicelib.sandbox.dev import AGENT, REVIEWER
from tests.support.faults import watching
from tests.support.world import OPERATOR


def exported(world):
    return list(export(world.gate, world.gate.read(records.LOG_HEAD)))


def sealed_receipts(world):
    lines = exported(world)
    assert verify(map(json.dumps, lines)).flaw is None
    return [line for line in lines if line["object"] == "receipt"]


def test_a_requests_receipts_form_a_chain(world):
    held = world.held()
    world.approve(held)

    receipts = world.receipts(held)

    assert [r["status"] for r in receipts] == ["held", "executing", "executed"]
    assert [r["previous"] for r in receipts] == [None, receipts[0]["hash"], receipts[1]["hash"]]
    for receipt in receipts:
        content = {key: value for key, value in receipt.items() if key != "hash"}
        assert hashlib.sha256(rfc8785.dumps(content)).hexdigest() == receipt["hash"]
    assert receipts[1]["by"] == {"name": REVIEWER, "method": "email"}
    assert receipts[2]["stripe_id"] == world.books.all("refund")[0]["id"]
    assert world.request(held)["receipt"] == {key: receipts[2][key] for key in ("id", "hash")}


def test_a_receipt_does_not_name_the_customer(world):
    held = world.held(note="for Sample Customer", metadata={"who": "Sample Customer"})
    world.approve(held, note="Sample Customer is right")

    assert "Sample Customer" not in json.dumps(world.receipts(held))


def test_a_decision_can_be_run_again_from_its_receipt_and_the_stored_policy(world):
    filler = [
        {"code": f"R{n}", "outcome": "deny", "message": "é" * 300, "when": False}
        for n in range(400)
    ]
    world.use_policy(limits={"approval_threshold": {"usd": "1"}}, rules=filler)
    (receipt,) = world.receipts(world.held(101))

    text = kept_policy_text(world.gate, receipt["policy"])

    verdict = decide(Library({"kept": text.encode()})["kept"], receipt["facts"])
    assert [reason.code for reason in verdict.reasons] == ["OVER_APPROVAL_THRESHOLD"]
    assert verdict.policy_digest == receipt["policy"]


def test_changes_to_the_gate_have_receipts_too(world):
    gate = world.gate
    admin.set_freeze(gate, True, OPERATOR)
    admin.set_freeze(gate, True, OPERATOR)
    admin.set_freeze(gate, False, OPERATOR)
    admin.set_freeze(gate, True, OPERATOR, AGENT)
    admin.rotate_key(gate, AGENT, admin.new_key(gate, AGENT), OPERATOR, grace_seconds=0)
    admin.revoke_agent(gate, AGENT, OPERATOR)
    remove_reviewer(gate, REVIEWER, OPERATOR)

    world.sweep()

    assert sorted(r["event"] for r in sealed_receipts(world) if r["by"]["name"] == "operator") == [
        "agent.frozen",
        "agent.key_rotated",
        "agent.revoked",
        "gate.frozen",
        "gate.unfrozen",
        "reviewer.removed",
    ]


def test_many_receipts_are_sealed_once_each_by_two_sweepers(world):
    for n in range(120):
        admin.set_freeze(world.gate, n % 2 == 0, OPERATOR)

    world.at_once([world.sweep] * 2)
    world.sweep()

    ids = [receipt["id"] for receipt in sealed_receipts(world)]
    assert len(ids) == len(set(ids)) == 123


def test_sealing_writes_no_receipt_again_and_leaves_nothing_behind(world):
    request = world.submit().json["id"]
    keys = [records.receipt(request, number).key for number in (1, 2)]
    written = world.gate.store.read(keys)

    world.sweep()

    marks = [records.unsealed(request, number).key for number in (1, 2)]
    assert world.gate.store.read([*keys, *marks]) == written
    assert [r["status"] for r in sealed_receipts(world)[-2:]] == ["executing", "executed"]


def test_a_receipt_is_not_sealed_ahead_of_one_that_the_index_has_yet_to_show(world):
    request = world.submit().json["id"]
    first = records.unsealed(request, 1).key

    def lagging(name, _, make_the_call):
        found = make_the_call()
        if name == "store.list":
            return replace(found, entries=[each for each in found.entries if each.key != first])
        return found

    with watching(world, lagging):
        world.sweep()

    theirs = [r["status"] for r in sealed_receipts(world) if r.get("request") == request]
    assert theirs == ["executing", "executed"]


def test_a_long_run_of_receipts_goes_on_in_the_next_block(world, monkeypatch):
    monkeypatch.setattr("chalicelib.gate.journal.seal._RECEIPTS_PER_BLOCK", 1)
    world.refund()

    world.sweep()

    assert len(sealed_receipts(world)) == world.gate.read(records.LOG_HEAD).block == 5


def test_a_receipt_edited_in_the_table_is_not_signed(world):
    edited, honest = (world.submit(charge=world.new_charge()).json["id"] for _ in range(2))
    ref = records.receipt(edited, 1)

    def edit(tx):
        receipt = tx.get(ref)
        tx.put(ref, replace(receipt, content=receipt.content | {"amount": 1}))

    world.gate.transact(edit)
    world.sweep()

    assert {r.get("request") for r in sealed_receipts(world)} == {None, honest}


def test_a_receipt_that_was_edited_and_hashed_again_is_not_signed(world):
    edited = world.submit().json["id"]
    ref = records.receipt(edited, 2)

    def edit(tx):
        content = tx.get(ref).content | {"amount": 1}
        tx.put(ref, Receipt(replace(tx.get(ref).link, hash=digest(content)), content))

    world.gate.transact(edit)
    world.sweep()

    assert edited not in {r.get("request") for r in sealed_receipts(world)}


def test_the_newest_checkpoint_is_published(world):
    world.sweep()
    world.refund()
    world.sweep(times=2)

    published = [json.loads(push.message) for push in world.topic.of_type("log.checkpoint")]

    assert [checkpoint["block"] for checkpoint in published] == [1, 2]
    assert published[-1] == world.gate.read(records.LOG_HEAD).as_json()


def test_a_receipt_that_was_edited_past_hashing_holds_up_no_others(world):
    edited, honest = (world.submit(charge=world.new_charge()).json["id"] for _ in range(2))
    ref = records.receipt(edited, 1)

    def edit(tx):
        receipt = tx.get(ref)
        tx.put(ref, replace(receipt, content=receipt.content | {"amount": 2**60}))

    world.gate.transact(edit)
    world.sweep()

    assert {r.get("request") for r in sealed_receipts(world)} == {None, honest}
