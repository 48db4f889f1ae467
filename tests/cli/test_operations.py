"""payonce freeze, unfreeze and requests."""

import time

import pytest

from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.stripe.api import Fault
from tests.support.clients import share_clients
from tests.support.command import payonce
from tests.support.crowd import refund_many
from tests.support.world import codes

HOSTILE = (
    "\x1b[2J\x1b]0;title\x07[bold red]urgent[/] :warning: \u202eevil\x9b1m\r\nStatus  executed"
)


@pytest.fixture
def world(world, monkeypatch):
    """Commands go by the real clock."""
    share_clients(monkeypatch)
    world.clock.advance(time.time() - 60 - world.clock.now())
    return world


def unknown(world, fault):
    world.stripe.faults.append(fault)
    request = world.submit().json
    assert request["status"] == "unknown"
    return request["id"]


def listed(world, *options):
    return [r["id"] for r in payonce("requests", "list", "--json", *options, world=world).json]


def test_a_freeze_stops_requests_and_approvals_and_keeps_holds(world):
    held = world.held()

    assert f"Froze the gate {world.name}." in payonce("freeze", world=world).out

    assert "AGENT_FROZEN" in codes(world.submit(amount=100, charge=world.new_charge()))
    world.approve(held)
    assert (world.status(held), world.stripe.writes) == ("held", [])

    payonce("unfreeze", world=world)
    world.approve(held)
    assert world.refunded() == 30000


def test_freezing_one_agent_leaves_the_others(world):
    other = world.add_agent("support")

    payonce("freeze", AGENT, world=world)

    assert codes(world.submit(amount=100)) == ["AGENT_FROZEN"]
    world.submit(amount=200, as_agent=other)
    assert world.refunded() == 200


def test_lifting_one_freeze_says_which_remain(world):
    payonce("freeze", world=world)
    payonce("freeze", AGENT, world=world)

    assert payonce("unfreeze", "--json", world=world).json["still_frozen"] == [AGENT]
    assert codes(world.submit()) == ["AGENT_FROZEN"]
    payonce("freeze", world=world)
    assert "Still frozen: the whole gate." in payonce("unfreeze", AGENT, world=world).out


@pytest.mark.parametrize("name", ["biling-agent", ""])
def test_a_mistaken_name_freezes_nothing_and_says_so(world, name):
    ran = payonce("freeze", name, world=world)

    assert (ran.code, ran.out) == (2, "")
    assert world.submit().json["status"] == "executed"


@pytest.mark.parametrize("command", [("freeze",), ("agent", "rotate"), ("agent", "revoke")])
def test_a_half_edited_policy_does_not_stand_in_the_way(world, tmp_path, command):
    (tmp_path / "team.json").write_text('{"version": ')

    ran = payonce(*command, AGENT, world=world, PAYONCE_POLICIES=str(tmp_path))

    assert ran.code == 0
    world.submit()
    assert world.refunded() == 0


def test_requests_are_listed_newest_first_and_filtered(world):
    assert payonce("requests", "list", world=world).out == "There are no such requests.\n"
    paid = world.submit().json["id"]
    world.clock.advance(1)
    held = world.held(charge=world.new_charge(), as_agent=world.add_agent("support"))

    assert listed(world) == [held, paid]
    assert listed(world, "--limit", 1) == listed(world, "--status", "held") == [held]
    assert listed(world, "--agent", AGENT) == listed(world, "--customer", world.customer) == [paid]
    row = payonce("requests", "list", world=world).out.splitlines()[1]
    assert row.startswith(held) and "$300.00" in row and row.endswith("OVER_APPROVAL_THRESHOLD")


def test_a_list_that_is_cut_short_says_so_and_totals_every_hold(world):
    first, second, third = refund_many(world, 3)

    ran = payonce("requests", "list", "--status", "held", "--limit", 2, world=world)

    assert "3 waiting, $900.00 in all." in ran.err and f"--after {second}" in ran.err
    assert third in ran.out and listed(world, "--status", "held", "--after", second) == [first]


def test_a_request_is_shown_with_its_duplicate_and_receipts_and_no_link(world):
    first, retry = world.submit().json, world.submit().json["id"]

    out = payonce("requests", "show", retry, world=world).out
    shown = payonce("requests", "show", retry, "--json", world=world).json

    assert first["result"]["id"] in out and "request.held" in out
    assert shown["receipts"] == world.receipts(retry)
    assert world.link(retry).partition("token=")[2] not in f"{out}{shown}"


@pytest.mark.parametrize("terminal", [{}, {"FORCE_COLOR": "1", "TERM": "xterm"}])
def test_escape_codes_and_markup_stay_text(world, terminal):
    customer = world.books.add_customer(name=HOSTILE)["id"]
    charge = world.new_charge(customer=customer)
    held = world.held(charge=charge, note=HOSTILE, metadata={"ticket": HOSTILE})
    world.reject(held, note=HOSTILE)

    out = payonce("requests", "show", held, world=world, **terminal).out

    assert out.count(r"\x1b[2J\x1b]0;title\x07[bold red]urgent[/] :warning: \u202eevil") >= 3
    assert not [
        code for code in ("\x1b[2J", "\x1b]", "\x07", "\u202e", "\x9b", "\r") if code in out
    ]
    assert "\nStatus  executed" not in out
    assert payonce("requests", "show", held, "--json", world=world).out.isascii()


def test_an_unknown_id_is_quoted_as_text(world):
    ran = payonce("requests", "show", HOSTILE, world=world)

    assert ran.code == 2 and "No such request" in ran.err and "\x1b" not in ran.err


def test_resolving_as_failed_frees_the_charge(world):
    lost = unknown(world, Fault.FAIL_EARLY)

    ran = payonce("requests", "resolve", lost, "failed", "--json", world=world)

    assert (ran.code, ran.json["status"]) == (0, "failed")
    assert world.submit().json["status"] == "executed"
    assert world.refunded() == 24000


def test_a_payment_by_hand_beside_the_gates_own_fails_the_command(world):
    lost = unknown(world, Fault.DROP)
    by_hand = world.books.refund(world.charge, amount=24000)["id"]

    ran = payonce("requests", "resolve", lost, "executed", "--stripe-id", by_hand, world=world)

    assert ran.code == 1 and "made again" in ran.out and by_hand in ran.out


def test_stripes_word_outranks_the_operators(world):
    lost = unknown(world, Fault.DROP)

    ran = payonce("requests", "resolve", lost, "failed", world=world)

    assert ran.code == 1 and "its word stands" in ran.out
    assert (world.status(lost), world.refunded()) == ("executed", 24000)


def test_a_refund_made_by_hand_must_match_the_request(world):
    lost = unknown(world, Fault.FAIL_EARLY)
    wrong, right = (world.books.refund(charge=world.charge, amount=n)["id"] for n in (100, 24000))
    resolve = ("requests", "resolve", lost, "executed", "--json", "--stripe-id")

    assert (payonce(*resolve, wrong, world=world).code, world.status(lost)) == (2, "unknown")
    assert payonce(*resolve, right, world=world).json["result"]["id"] == right


def test_a_hold_cannot_be_approved_by_resolving_it(world):
    held = world.held()

    ran = payonce("requests", "resolve", held, "executed", world=world)

    assert ran.code == 2 and "nothing to resolve" in ran.err
    assert (world.status(held), world.refunded()) == ("held", 0)
