import pytest

from chalicelib.sandbox.stripe.api import Fault
from chalicelib.sandbox.stripe.payments import DECLINED_CARD
from tests.support.actions import by_json
from tests.support.world import codes


def listed(world, query="", **options):
    page = world.call("GET", f"/v1/gate/requests?{query}", **options).json
    return [request["id"] for request in page["data"]], page["has_more"]


def test_the_request_object_has_what_the_contract_names(world):
    first = world.submit().json
    world.clock.advance(120)

    second = world.submit(metadata={"ticket": 4821}, note="arrived damaged")

    assert (first["status"], first["result"]) == ("executed", world.books.all("refund")[0])
    assert second.status_code == 202
    assert (
        second.json.items()
        >= {
            "object": "gate_request",
            "agent": "billing-agent",
            "action": "refund",
            "amount": 24000,
            "currency": "usd",
            "target": world.charge,
            "customer": world.customer,
            "metadata": {"ticket": "4821"},
            "decision": "hold",
            "status": "held",
            "mode": "enforce",
            "created": world.gate.now(),
            "expires_at": world.gate.now() + 72 * 3600,
            "reviews": [],
            "result": None,
        }.items()
    )
    (related,) = second.json["related"]
    assert (related["id"], related["stripe_id"]) == (first["id"], first["result"]["id"])
    assert "went through 2 minutes ago" in second.json["next_step"]
    assert second.json["receipt"]["hash"] == world.receipts(second.json["id"])[0]["hash"]


def test_each_state_has_its_http_status(world):
    world.stripe.faults.append(Fault.DROP)

    replies = [world.submit(charge=world.new_charge(), amount=n) for n in (1, 3, 70000)]
    replies.insert(1, by_json(world, "payment", payment_method=DECLINED_CARD))

    assert [(reply.status_code, reply.json["status"]) for reply in replies] == [
        (202, "unknown"),
        (422, "failed"),
        (200, "executed"),
        (403, "denied"),
    ]
    assert ["error" in reply.json for reply in replies] == [False, True, False, True]


def test_a_dry_run_decides_and_leaves_no_trace(world):
    before = world.table_text()

    replies = [world.submit(amount=n, dry_run=True, key="k") for n in (100, 30000, 70000)]

    assert [reply.json["decision"] for reply in replies] == ["allow", "hold", "deny"]
    assert all(reply.json["id"] is None for reply in replies)
    assert (world.stripe.writes, world.mail, world.table_text()) == ([], [], before)


def test_a_dry_run_sees_what_has_happened(world):
    world.submit()

    assert codes(world.submit(dry_run=True)) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]


def test_waiting_ends_when_the_reviewer_decides(world):
    held = world.held()

    def wait():
        return world.call("GET", f"/v1/gate/requests/{held}?wait=20").json

    waited, _ = world.at_once([wait, lambda: world.approve(held)])

    assert (waited["status"], waited["result"]["amount"]) == ("executed", 30000)


@pytest.mark.parametrize(("wait", "waited"), [("0", 0), ("1.5", 1.5), ("3600", 20)])
def test_waiting_ends_when_the_time_is_up(world, wait, waited):
    held, began = world.held(), world.clock.now()

    reply = world.call("GET", f"/v1/gate/requests/{held}?wait={wait}")

    assert (reply.json["status"], world.clock.now() - began) == ("held", waited)


def test_the_list_is_newest_first_and_pages_both_ways(world):
    ids = []
    for amount in range(1, 6):
        world.clock.advance(1)
        ids.insert(0, world.submit(charge=world.new_charge(), amount=amount).json["id"])

    assert listed(world) == (ids, False)
    assert listed(world, "limit=2") == (ids[:2], True)
    assert listed(world, f"limit=2&starting_after={ids[2]}") == (ids[3:], False)
    assert listed(world, f"limit=2&ending_before={ids[3]}") == (ids[1:3], True)


def test_the_list_filters_by_status_and_customer(world):
    held = world.held()
    paid = world.submit(charge=world.new_charge()).json["id"]

    assert listed(world, "status=executed")[0] == [paid]
    assert listed(world, f"customer={world.customer}")[0] == [held]
    assert listed(world, f"customer={world.customer}&status=executed")[0] == []


def test_a_query_that_makes_no_sense_is_refused(world):
    held = world.held()

    for query in ("?status=done", "?limit=0", "?limit=x", "?stauts=held", f"/{held}?wait=-1"):
        reply = world.call("GET", f"/v1/gate/requests{query}")
        assert reply.status_code == 400 and reply.json["error"]["param"] in query


def test_canceling_withdraws_a_hold_and_may_be_repeated(world):
    held = world.held()
    page = world.page(held)

    replies = [world.call("POST", f"/v1/gate/requests/{held}/cancel") for _ in range(2)]
    world.click(page, "approve")

    assert [reply.json["status"] for reply in replies] == ["canceled", "canceled"]
    assert world.refunded() == 0


def test_what_was_paid_cannot_be_canceled(world):
    paid = world.submit().json["id"]

    reply = world.call("POST", f"/v1/gate/requests/{paid}/cancel")

    assert reply.status_code == 409 and "was made" in reply.json["error"]["message"]


def test_one_agent_cannot_read_or_cancel_anothers_requests(world):
    held, other = world.held(), world.add_agent("other")

    for method, path in (
        ("GET", f"/{held}"),
        ("POST", f"/{held}/cancel"),
        ("GET", f"?starting_after={held}"),
    ):
        assert world.call(method, f"/v1/gate/requests{path}", as_agent=other).status_code == 404
    for query in ("", "status=held", f"customer={world.customer}"):
        assert listed(world, query, as_agent=other)[0] == []
    assert world.status(held) == "held"


def test_an_agent_sees_anothers_payment_but_not_what_was_said_of_it(world):
    world.approve(world.held(note="a private note"), note="a private answer")

    reply = world.submit(as_agent=world.add_agent("other"))

    assert reply.json["related"][0]["status"] == "executed" and "private" not in reply.text
