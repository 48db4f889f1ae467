"""Run by test_registry.py, with `topup` registered and Stripe's side of it taught here."""

import re

import pytest

from chalicelib.deploy.doctor import stripe_checks
from chalicelib.domain.actions.base import ACTIONS
from chalicelib.domain.text import DAY, MINUTE
from chalicelib.gate.query.reconcile import reconcile
from chalicelib.policy.advice import warnings_about
from chalicelib.sandbox.stripe import reads, shapes, writes
from chalicelib.sandbox.stripe.api import Fault
from tests.support.policies import load, rule, var
from tests.support.world import codes, request_in

PARAMS = {"amount": 5000, "currency": "usd", "source": "src_1"}


@pytest.fixture
def world(world, monkeypatch):
    def add(books, **fields):
        return books._add("topup", fields)

    write = writes.Write("TopupCreate", add, "amount currency source")
    monkeypatch.setitem(writes._WRITES, "POST /v1/topups", write)
    monkeypatch.setitem(shapes.COLLECTIONS, "topups", "topup")
    monkeypatch.setitem(shapes.ID_PREFIXES, "topup", "tu")
    monkeypatch.setitem(shapes.DEFAULTS, "topup", {"status": "succeeded"})
    monkeypatch.setattr(
        reads, "_PATH", re.compile(reads._PATH.pattern.replace("payouts", "topups|payouts"))
    )
    world.use_policy(actions=["refund", "topup"])
    return world


def topup(world, **changes):
    return world.call("POST", "/v1/topups", data=PARAMS | changes)


def mcp(world, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return world.call("POST", "/v1/gate/mcp", json=message).json["result"]


@pytest.mark.parametrize("policy", [{}, {"extends": None}])
def test_no_policy_gains_it_by_an_upgrade(world, policy):
    world.use_policy(**policy)

    assert (codes(topup(world)), world.stripe.writes) == (["ACTION_NOT_PERMITTED"], [])


def test_it_is_routed_and_judged_at_both_doors(world):
    assert topup(world).json["object"] == "topup"
    assert codes(world.submit("topup", **PARAMS | {"amount": 30000})) == ["OVER_APPROVAL_THRESHOLD"]
    assert len(world.books.all("topup")) == 1


def test_it_is_recovered_and_followed(world):
    world.stripe.faults.append(Fault.FAIL)
    lost = request_in(topup(world))["id"]
    world.sweep(after=MINUTE)
    (made,) = world.books.all("topup")
    assert world.request(lost)["result"]["id"] == made["id"]

    made["status"] = "failed"
    world.webhook({"type": "topup.failed", "data": {"object": made}})

    assert world.status(lost) == "failed"


def test_it_is_described_to_reviewers_programs_and_operators(world):
    held = request_in(topup(world, amount=30000))["id"]
    document = world.open("GET", "/v1/gate/openapi.json").json

    assert re.search(r"\$300.00 top-up.*Source\s+src_1", world.page(held).text, re.S)
    assert "source" in str(document["paths"]["/v1/topups"]["post"]["requestBody"])
    assert "TopupBody" in document["components"]["schemas"]
    assert "topup.failed" in stripe_checks.events_of(ACTIONS.values())
    assert "topups" in stripe_checks.reads_of(ACTIONS.values())


def test_it_is_offered_over_mcp(world):
    assert "create_topup" in [tool["name"] for tool in mcp(world, "tools/list")["tools"]]

    mcp(world, "tools/call", name="create_topup", arguments=PARAMS)

    assert len(world.books.all("topup")) == 1


def test_it_is_reconciled(world):
    topup(world)
    world.books._add("topup", PARAMS)

    lines = reconcile(world.gate, world.gate.now() - DAY, world.gate.now() + DAY).lines

    assert sorted((line.action, line.finding) for line in lines) == [
        ("topup", "matched"),
        ("topup", "outside"),
    ]


def test_policy_check_asks_for_a_duplicate_rule_which_then_holds_its_retry(world):
    assert "no duplicate rule for topup" in str(warnings_about(load(actions=["topup"])))
    world.use_policy(actions=["topup"], rules=[rule(var("prior.duplicate"), "DUPLICATE_WINDOW")])
    topup(world)

    assert codes(world.submit("topup", **PARAMS)) == ["DUPLICATE_WINDOW"]
