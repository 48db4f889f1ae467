"""A sweep costs nothing for an idle agent, and no unreadable row stops it."""

from types import SimpleNamespace

import pytest

from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.inbound.rechecks import recheck
from chalicelib.gate.operate import admin
from chalicelib.gate.query.budgets import fullest
from chalicelib.sandbox.stripe.api import Fault
from tests.simulation.memory import MemoryStore
from tests.support.crowd import damage, in_memory, list_of, refund_many
from tests.support.faults import watching
from tests.support.workers import Woken
from tests.support.world import OPERATOR

BUDGETS = {"ALL": {"per": "gate", "over": "30d", "max": {"usd": "5000.00"}}}


@pytest.fixture
def posted(world):
    def post(calls, **_):
        urls.extend(call.url for call in calls)
        return [""] * len(calls)

    urls = []
    in_memory(world).change_gate(webhooks=SimpleNamespace(post=post))
    return urls


def used(world):
    (holding,) = fullest(world.gate, world.gate.policies["team"].budgets)["ALL"].holdings
    return str(holding.uses[0])


def test_idle_and_revoked_agents_cost_no_round_trip_and_one_that_moves_is_counted(world, posted):
    def trips():
        world.sweep(after=HOUR, times=2)
        calls = []
        with watching(world, lambda name, given, call: calls.append(str(given)) or call()):
            world.sweep(after=MINUTE)
        assert not any("'agents'" in call for call in calls)
        return len(calls)

    world.use_policy(budgets=BUDGETS)
    few = trips()
    for name in "abcdef":
        world.add_agent(name, "team")
        admin.set_agent(world.gate, name, OPERATOR, webhook="https://agent.example")
    admin.revoke_agent(world.gate, "a", OPERATOR)
    refund_many(world, 1, 700, key=world.add_agent("mover"))
    assert trips() == few

    world.bind("team", "mover")
    world.sweep(after=MINUTE)

    assert used(world) == "$7.00 of $5,000.00"


def leave_work(world, name):
    """Something in each queue."""
    key = world.add_agent(name, "team")
    world.add_reviewer(f"{name}@example.com")
    admin.set_agent(world.gate, name, OPERATOR, webhook=f"https://{name}.example")
    world.stripe.faults.append(Fault.DROP)
    (unknown,) = refund_many(world, 1, 100, key=key)
    waiting, listed, outdated = refund_many(world, 3, key=key)
    list_of(world, [listed], Choice.REJECT)
    world.books.refund(world.request(outdated, key)["target"])
    recheck(world.gate.within(0), name, [outdated])
    return waiting, [unknown, listed, outdated]


def test_whichever_row_cannot_be_read_another_agents_work_is_done(world, posted):
    world.use_policy()
    Woken(world)
    shared = set(world.gate.store.rows)
    leave_work(world, "broken")
    its_rows = sorted(set(world.gate.store.rows) - shared)
    waiting, ending = leave_work(world, "sound")
    world.use_policy(budgets=BUDGETS)
    whole, window = world.gate.store, world.gate.policies["team"].budgets[0].window
    assert len(its_rows) > 30

    for key in its_rows:
        world.change_gate(store=MemoryStore(rows=whole.rows.values()))
        for told in (posted, world.mail, world.topic.pushes):
            told.clear()
        damage(world, key)

        world.sweep(after=MINUTE)

        assert [*map(world.status, ending)] == ["executed", "rejected", "denied"], key
        assert any(waiting in mail.subject for mail in world.mail), key
        assert any(waiting == push.attributes.get("request") for push in world.topic.pushes), key
        assert "https://sound.example" in posted, key
        assert not world.gate.read(records.unsealed(waiting, 1)), key
        assert world.gate.read(records.budget_coverage(window.id)), key
        assert world.gate.read(records.request(ending[0])).budgets, key
