"""What an agent may see of Stripe."""

import json
from pathlib import Path

import pytest

from chalicelib.deploy import starter
from chalicelib.domain.identity.agents import Mode
from chalicelib.gate.operate import admin
from chalicelib.sandbox.furnishing import AGENT
from tests.support import billing
from tests.support.world import OPERATOR, codes

STARTER = json.loads((Path(starter.__file__).parent / "files/policies/team.json").read_text())


def by_mcp(world, tool, **arguments):
    call = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    accept = {"Accept": "application/json, text/event-stream"}
    return world.call("POST", "/v1/gate/mcp", json=message, headers=accept).json["result"]


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("whom", [AGENT, None])
def test_a_frozen_agent_reads_nothing_but_its_own_requests(world, mode, whom):
    held = world.held()
    admin.set_agent(world.gate, AGENT, OPERATOR, policy=None, mode=mode)
    admin.set_freeze(world.gate, True, OPERATOR, whom)
    world.stripe.calls.clear()

    assert world.call("GET", "/v1/customers").json["error"]["code"] == "action_blocked"
    assert by_mcp(world, "list_customers")["isError"]
    assert by_mcp(world, "read_stripe", path="/v1/customers")["isError"]
    assert (world.stripe.calls, world.request(held)["status"]) == ([], "held")


@pytest.mark.parametrize("path", ["/v1/balance", "/v1/payouts", "/v1/transfers"])
def test_only_an_agent_that_moves_the_teams_own_money_sees_it(world, path):
    assert world.call("GET", path).status_code == 200

    world.use_policy(**STARTER)

    assert world.call("GET", path).status_code == 403
    assert world.call("GET", "/v1/charges").status_code == 200


def test_expand_does_not_lead_to_what_it_may_not_read(world):
    world.use_policy(**STARTER)
    charge = billing.destination_charge(world.books)
    path, wanted = f"/v1/charges/{charge['id']}", ["transfer", "payment_intent"]

    read = world.call("GET", path, query_string={"expand[]": wanted}).json
    made = world.refund(100, charge=charge["id"], **{"expand[]": "charge.transfer"}).json["charge"]
    native = world.submit(
        charge=billing.destination_charge(world.books)["id"], expand=["charge.transfer"]
    )
    listed = by_mcp(world, "read_stripe", path=path, params={"expand": wanted})

    assert read["payment_intent"]["amount"] == charge["amount"]
    for shown in (read, made, native.json["result"]["charge"]):
        assert shown["transfer"].keys() == {"id", "object"}
    assert not listed["isError"] and "amount_reversed" not in json.dumps(listed)


@pytest.mark.parametrize("policy", [{}, {"rates": {"mxn": "1", "brl": "3"}}, STARTER])
def test_twelve_currencies_have_one_cap(world, policy):
    world.use_policy(**policy)
    caps = world.gate.policies["default"].limits
    fifths = {c: most // 5 for (name, c), most in caps.items() if name == "limits.daily_cap"}
    del fifths["usdc"]

    replies = [
        world.submit(charge=world.new_charge(amount, currency), amount=amount)
        for currency, amount in fifths.items()
    ]

    assert len(world.stripe.writes) == (1 if policy is STARTER else 5)
    assert codes(replies[-1]) == [
        "CURRENCY_WITHOUT_LIMIT" if policy is STARTER else "DAILY_CAP_EXCEEDED"
    ]


def test_a_frozen_agent_cannot_read_by_repeating_an_old_call(world):
    world.refund(key="k", **{"expand[]": "charge.customer"})
    admin.set_freeze(world.gate, True, OPERATOR, AGENT)

    assert world.refund(key="k", **{"expand[]": "charge.customer"}).json["charge"] == world.charge


def test_a_coupon_is_read_by_whatever_name_it_has(world):
    world.bind("billing")
    world.books.add_coupon(id="2.50 OFF/x", percent_off=5)

    assert not by_mcp(world, "get_coupon", coupon="2.50 OFF/x")["isError"]
