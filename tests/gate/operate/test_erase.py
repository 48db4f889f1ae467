"""Erasing leaves no copy of a request's text, and nothing that rests on the request breaks."""

import json
import re

import pytest

from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import Page, UnavailableError
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.erase import Scope, erase, plan_erasure
from chalicelib.gate.outbox.webhooks import post_events
from chalicelib.gate.pay.resolve import resolve
from chalicelib.gate.query.past_decisions import past_decision
from chalicelib.gate.query.reconcile import reconcile
from chalicelib.gate.query.search import search
from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.stripe.api import Fault
from chalicelib.sandbox.stripe.payments import DECLINED_CARD
from tests.support import billing
from tests.support.actions import by_json
from tests.support.crowd import in_memory
from tests.support.faults import CrashError, intercept, watching
from tests.support.scale import more_agents
from tests.support.visitor import Visitor
from tests.support.world import OPERATOR, START, codes, request_in

EVERYTHING = Scope(before=2**32)
WORDS = {"note": "PLANTED-note", "metadata": {"PLANTED-key": "x", "ticket": "PLANTED-ticket"}}
X402 = {"rail": "x402", "currency": "usdc", "payee": "seller", "amount": 10000}


@pytest.fixture
def world(world):
    return in_memory(world)


def run(world, scope=EVERYTHING):
    return erase(world.gate, plan_erasure(world.gate, scope), OPERATOR)


def planted(world):
    """For each kind of row in the table, the planted words that it has."""
    found = {}
    for row in world.gate.store.rows.values():
        for word in re.findall(r"PLANTED-\w+", str(row)):
            found.setdefault(row.key.sort.partition("/")[0], set()).add(word)
    return found


def stored(world, request_id):
    return world.gate.read(records.request(request_id))


def books_of(world):
    lines = reconcile(world.gate, START - DAY, START + 30 * DAY).lines
    return [(line.finding, line.money, line.stripe_id, line.detail) for line in lines]


def test_every_action_loses_its_text_and_keeps_its_place_in_windows_and_books(world):
    billing.use_billing(
        world,
        actions=[*billing.ACTIONS, "payout", "transfer", "payment", "external"],
        calls={"POST /v1/customers/*": "allow"},
        disable=["NEW_PAYEE"],
    )
    described = WORDS | {"description": "PLANTED-description"}
    shipping = {"name": "PLANTED-name", "address": {"line1": "PLANTED-street"}}
    replies = [
        world.submit(**WORDS),
        by_json(world, "payout", **described),
        by_json(world, "transfer", transfer_group="PLANTED-group", **described),
        by_json(world, "payment", receipt_email="PLANTED-email", shipping=shipping, **described),
        by_json(world, "payment", amount=700, payment_method=DECLINED_CARD, **described),
        world.submit("external", resource="PLANTED-resource", **X402 | described),
        world.call("POST", f"/v1/customers/{world.customer}", data={"name": "PLANTED-name"}),
    ]
    paid = f"/v1/gate/requests/{replies[-2].json['id']}/outcome"
    world.call("POST", paid, json={"status": "executed"})
    extra = {
        billing.note: {"memo": "PLANTED-memo"},
        billing.cancel: {"cancellation_details": {"comment": "PLANTED-comment"}},
    }
    for make in billing.EACH:
        ask = make(world.books, world.books.add_customer(name="PLANTED-name")["id"], 1000)
        replies.append(ask.by_json(world, **WORDS | extra.get(make, {})))
    before = [stored(world, reply.headers["Request-Id"]) for reply in replies]
    assert [r.status for r in before if r.status is not Status.EXECUTED] == [Status.FAILED]
    assert planted(world).keys() == {"request"}
    books = books_of(world)

    done = run(world)

    assert planted(world) == {}
    assert sorted(done.erased) == sorted(r.id for r in before) and not done.left
    assert [stored(world, r.id).entry for r in before] == [r.entry for r in before]
    assert books_of(world) == books
    again = world.call("POST", f"/v1/customers/{world.customer}", data={"name": "PLANTED-name"})
    assert request_in(again)["related"][0]["id"] == before[6].id


def test_copies_go_from_other_requests_lists_and_undelivered_events(world):
    world.topic.down = True
    stranger = world.submit(charge=world.new_charge(), note="PLANTED-stranger").json["id"]
    approved = world.held(30000, **WORDS)
    reviewer = Visitor(world).sign_in()
    listed = reviewer.open(f"/bulk?agent={AGENT}&action=refund")
    reviewer.press(listed, "Approve", note="PLANTED-list")
    world.sweep(after=MINUTE)
    rejected = world.held(1000, **WORDS)
    world.reject(rejected, note="PLANTED-rejection")
    waiting = world.held(2000, note="PLANTED-waiting")
    page = world.page(waiting)
    assert "PLANTED-list" in str(stored(world, waiting)) and "batch" in planted(world)

    done = run(world, Scope(world.customer))

    assert done.erased == [approved, rejected] and [r.id for r in done.left] == [waiting]
    untouched = {"PLANTED-stranger", "PLANTED-waiting"}
    assert planted(world) == {"request": untouched, "notice": untouched}
    assert stored(world, stranger).erased_at is None
    world.topic.down = False
    world.sweep(after=HOUR)
    events = [json.loads(push.message) for push in world.topic.of_type("gate_request.updated")]
    told = {e["data"]["object"]["status"] for e in events if e["data"]["object"]["erased_at"]}
    assert told == {"held", "executing", "executed", "rejected"}
    world.click(page, "approve")
    assert world.refunded() == 32000


def overtaken_event(world, amount=500):
    """Its `executed` is still owed, and alone has Stripe's object as it was then."""
    world.topic.down = True
    paid = world.submit(amount=amount, **WORDS).json
    world.books.fail_later(paid["result"]["id"])
    world.deliver_events()
    assert "PLANTED-ticket" in planted(world)["notice"]


def test_an_owed_event_loses_the_text_that_only_it_still_had(world):
    overtaken_event(world)

    run(world)

    assert planted(world) == {}
    world.topic.down = False
    world.sweep(after=HOUR)
    events = [json.loads(push.message) for push in world.topic.of_type("gate_request.updated")]
    results = [event["data"]["object"]["result"] for event in events]
    assert [result and result["status"] for result in results] == [None, "succeeded", "failed"]


def test_an_owed_event_is_found_while_the_index_lags_and_no_idle_agent_is_listed(world):
    more_agents(world.gate, AGENT, ["idle", "idler"])
    overtaken_event(world)
    listed = []

    def lagging(name, arguments, make_the_call):
        if name != "store.list":
            return make_the_call()
        listed.append(partition := arguments[0].partition)
        moving = partition == records.WorkQueue.PUSHES
        return Page([], None) if moving else make_the_call()

    with watching(world, lagging):
        run(world)

    assert planted(world) == {}
    assert not [partition for partition in listed if "idle" in partition]


def test_a_webhook_that_fails_during_the_erasure_does_not_bring_the_text_back(world):
    class Endpoint:
        def post(self, calls, *, timeout_seconds):
            run(world)
            return ["answered 503"] * len(calls)

    world.change_gate(webhooks=Endpoint())
    admin.set_agent(world.gate, AGENT, OPERATOR, webhook="https://agent.example/")
    world.reject(world.held(**WORDS), note="PLANTED-rejection")

    post_events(world.gate.within(), AGENT)

    assert planted(world) == {}
    assert len(list(world.gate.rows(records.outbox_of(records.EVENT_QUEUE + AGENT)))) == 2


def test_a_customers_calls_are_found_by_what_they_mention(world):
    calls = ["POST /v1/customers", "POST /v1/customers/*", "POST /v1/charges/*"]
    world.use_policy(calls=dict.fromkeys(calls, "allow"))
    made = world.call("POST", "/v1/customers", data={"name": "PLANTED-made"}).json["id"]
    charge = world.new_charge(customer=made)
    world.call("POST", f"/v1/customers/{made}", data={"email": "PLANTED-changed"})
    world.call("POST", f"/v1/charges/{charge}", data={"description": "PLANTED-charge"})
    world.submit(charge=charge, **WORDS)
    world.submit(note=f"PLANTED-other, a friend of {made}")
    world.call("POST", f"/v1/customers/{made}x", data={"email": "PLANTED-longer"})

    assert len(run(world, Scope(made)).erased) == 4
    assert planted(world)["request"] == {"PLANTED-other", "PLANTED-longer"}


def test_receipts_keep_what_a_rule_read_and_the_decision_can_still_be_run_again(world):
    unticketed = {"==": [{"var": "metadata.ticket"}, ""]}
    world.use_policy(rules=[{"code": "TICKET", "outcome": "deny", "when": unticketed}])
    paid = world.submit(metadata={"ticket": "PLANTED-ticket", "name": "PLANTED-name"}).json

    assert plan_erasure(world.gate, EVERYTHING).on_receipts == {"metadata.ticket"}
    (receipt,) = run(world).receipts
    world.books.fail_later(paid["result"]["id"])
    world.deliver_events()

    assert planted(world) == {"receipt": {"PLANTED-ticket"}}
    assert (receipt.event, receipt.content["requests"]) == ("gate.erased", [paid["id"]])
    past = past_decision(world.gate, paid["id"])
    assert (past.judgement.facts["metadata.ticket"], past.others) == ("PLANTED-ticket", [])


def test_windows_search_and_late_events_still_work(world):
    world.books.next_refund_status = "pending"
    paid = world.submit(**WORDS).json
    run(world)

    retry = world.submit()
    assert "DUPLICATE_REFUND_WINDOW" in codes(retry) and world.refunded() == 24000
    for wanted in (world.customer, world.charge, paid["result"]["id"]):
        assert paid["id"] in [request.id for request in search(world.gate, wanted, 10).requests]
    assert "under way" in world.request(paid["id"])["next_step"]
    world.books.complete(paid["result"]["id"])
    world.deliver_events()
    assert world.request(paid["id"])["result"]["status"] == "succeeded"
    world.books.fail_later(paid["result"]["id"])
    world.deliver_events()
    assert "were erased on" in Visitor(world).sign_in().open(f"/requests/{paid['id']}").text
    assert world.status(paid["id"]) is Status.FAILED
    assert planted(world) == {}


def test_a_payment_that_is_told_apart_by_its_text_stays_in_its_own_history(world):
    world.use_policy(disable=["NEW_PAYEE"])
    first = world.submit("external", resource="/report", **X402).json["id"]
    outcome = f"/v1/gate/requests/{first}/outcome"
    world.call("POST", outcome, json={"status": "failed"})
    run(world)

    world.call("POST", outcome, json={"status": "executed"})

    assert world.submit("external", resource="/report", **X402).json["status"] == "held"
    assert world.submit("external", **X402).json["status"] == "allowed"


def test_a_replay_pays_nothing_and_says_how_it_ended_on_the_native_and_mcp_doors(world):
    def by_mcp():
        arguments = {"charge": world.charge, "amount": 24000, "idempotency_key": "A", **WORDS}
        call = {"name": "create_refund", "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        return world.call("POST", "/v1/gate/mcp", json=body).json["result"]

    paid = world.submit(key="A", **WORDS).json
    world.reject(world.held(24000, key="B"), note="PLANTED-rejection")
    run(world)
    world.clock.advance(400 * DAY)

    native, mcp, refused = world.submit(key="A", **WORDS), by_mcp(), world.submit(key="B")

    assert (native.status_code, native.json["result"]["id"]) == (200, paid["result"]["id"])
    assert (native.json["erased_at"], native.json["result"]["erased"]) == (START, True)
    assert (mcp["isError"], mcp["structuredContent"]["id"]) == (False, paid["id"])
    assert refused.json["error"]["code"] == "approval_rejected"
    assert "PLANTED" not in f"{native.text} {mcp} {refused.text}"
    assert world.submit(key="A").json["error"]["type"] == "idempotency_error"
    assert len(world.stripe.writes) == 1


def test_what_is_open_or_watched_is_left_until_it_is_not(world):
    world.stripe.faults.append(Fault.FAIL_EARLY)
    doubted = world.submit(**WORDS).json["id"]
    allowed = world.submit(charge=world.new_charge(), execute=False).json["id"]
    assert {request.id for request in run(world).left} == {doubted, allowed}

    resolve(world.gate.within(), doubted, Status.FAILED, OPERATOR)
    assert run(world).erased == []
    world.sweep(after=8 * DAY)
    assert run(world).erased == [doubted]


def test_only_requests_from_before_the_time_are_erased(world):
    old = world.submit(amount=100).json["id"]
    world.clock.advance(1)
    world.submit(charge=world.new_charge(), amount=100)

    assert run(world, Scope(before=START + 1)).erased == [old]


def test_a_request_for_less_goes_with_the_hold_that_it_replaced(world):
    world.topic.down = True
    held = world.held(60000, key="A", **WORDS)
    world.clock.advance(DAY)
    world.approve(held, amount="400", note="PLANTED-approval")

    done = run(world, Scope(before=START + 1))

    assert done.erased == [held, world.request(held)["replaced_by"]]
    assert planted(world) == {}
    assert "$400.00 refund was made" in world.submit(amount=60000, key="A", **WORDS).text
    assert world.refunded() == 40000


@pytest.mark.parametrize("cut_at", ["gate.erased", "was"])
def test_a_run_that_was_cut_off_is_finished_by_the_next(world, cut_at):
    overtaken_event(world, 500)
    overtaken_event(world, 600)
    approved = world.held(30000, **WORDS)
    world.approve(approved, note="PLANTED-approval")
    world.held(1000)
    # Only its note says whose it is.
    world.reject(world.held(charge=world.new_charge(), note=f"PLANTED-note of {world.customer}"))
    with pytest.raises(CrashError), intercept(world, "store.commit", matching=cut_at, after=True):
        run(world, Scope(world.customer))
    assert planted(world)

    assert run(world, Scope(world.customer)).receipts == []
    assert planted(world) == {}


def test_a_commit_whose_reply_was_lost_leaves_one_receipt(world):
    def lose():
        raise UnavailableError("DynamoDB did not answer.")

    paid = world.submit().json["id"]
    with intercept(world, "store.commit", after=True, do=lose):
        done = run(world)

    assert (done.erased, len(done.receipts)) == ([paid], 1)
    assert sum("gate.erased" in row.body for row in world.gate.store.rows.values()) == 1
