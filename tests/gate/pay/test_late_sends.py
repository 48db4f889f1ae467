"""Before any delayed or second send, the request is judged again."""

import time

import pytest

from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.reviewers import remove_reviewer
from chalicelib.sandbox.dev import REVIEWER
from chalicelib.sandbox.stripe.api import Answer, Fault
from tests.support.command import payonce
from tests.support.desk import ONWARD, Desk
from tests.support.world import OPERATOR

EACH = pytest.mark.parametrize("action", ["refund", "credit", *ONWARD])


@pytest.fixture
def desk(world):
    world.use_policy(disable=["NEW_PAYEE"])
    return Desk(world)


def by_the_gate(world):
    return [each for each in world.books.objects.values() if "payonce_request" in str(each)]


def unsent(desk, ask):
    """Stripe refuses the gate's key, and an hour later no longer does."""
    desk.world.stripe.refuse_key(403, "POST")
    request = ask()
    desk.world.stripe.accept_key()
    desk.world.clock.advance(HOUR)
    return request


def approved(desk, amount=30000, **params):
    held = desk.hold("refund", amount, **params)
    desk.world.approve(held)
    return held


@EACH
def test_one_that_waited_goes_to_a_person_if_it_was_made_by_hand_meanwhile(desk, action):
    world, waiting = desk.world, unsent(desk, lambda: desk.ask(action)["id"])
    by_hand = desk.by_hand(action)["id"]

    world.sweep(after=MINUTE, times=3)

    assert (world.status(waiting), by_the_gate(world)) == ("held", [])
    assert by_hand in world.mail[-1].text and by_hand in world.request(waiting)["next_step"]


@EACH
def test_with_nothing_new_it_is_sent(desk, action):
    waiting = unsent(desk, lambda: desk.ask(action)["id"])

    desk.world.sweep(after=MINUTE)

    assert desk.world.status(waiting) == "executed"


@EACH
@pytest.mark.parametrize("status", [429, 500])
def test_a_failed_search_sends_nothing(desk, action, status):
    world, usual = desk.world, desk.world.standin.answer
    world.stripe.faults.append(Fault.LOSE)
    lost = desk.ask(action)["id"]
    by_hand = desk.by_hand(action)["id"]
    refusal = Answer(status, '{"error": {"message": "Not now."}}')

    world.standin.answer = lambda call: refusal if call.method == "GET" else usual(call)
    world.sweep(after=MINUTE, times=2)
    world.standin.answer = usual
    world.sweep(after=10 * MINUTE, times=3)

    assert (world.status(lost), world.stripe.writes) == ("unknown", [])
    assert by_hand in world.mail[-1].text


def test_an_approval_does_not_outlive_its_reviewer(desk):
    world = desk.world
    world.add_reviewer("second@example.com")
    waiting = unsent(desk, lambda: approved(desk))
    remove_reviewer(world.gate, REVIEWER, OPERATOR)

    world.sweep(after=MINUTE, times=2)
    assert (world.status(waiting), world.refunded(desk.charge)) == ("held", 0)

    world.approve(waiting, "second@example.com")
    assert world.refunded(desk.charge) == 30000


def test_an_approval_that_stands_is_not_asked_for_again(desk):
    waiting = unsent(desk, lambda: approved(desk))

    desk.world.sweep(after=MINUTE)

    assert (desk.world.status(waiting), desk.world.refunded(desk.charge)) == ("executed", 30000)


def test_one_that_is_now_denied_fails_and_says_why(desk):
    world, waiting = desk.world, unsent(desk, lambda: desk.ask("refund")["id"])
    sent = len(world.stripe.writes)
    world.books.dispute(desk.charge)

    world.sweep(after=MINUTE)

    told = world.request(waiting)
    assert (told["status"], len(world.stripe.writes)) == ("failed", sent)
    assert "ask again" not in told["next_step"] and "ask a person" in told["next_step"]
    assert "DISPUTE_OPEN" in world.mail[-1].text


def test_one_in_doubt_is_not_sent_again_while_it_would_be_denied(desk):
    world = desk.world
    world.stripe.faults.append(Fault.LOSE)
    lost = desk.ask("refund")["id"]
    world.books.dispute(desk.charge)

    world.sweep(after=MINUTE, times=3)
    assert (world.status(lost), world.stripe.writes) == ("unknown", [])
    assert "has stopped sending it" in world.mail[-1].text and "dispute" in world.mail[-1].text

    world.books.dispute(desk.charge, "won")
    world.sweep(after=HOUR)
    assert world.refunded(desk.charge) == desk.amount


def test_requests_that_were_allowed_together_do_not_hold_each_other_up(desk):
    world = desk.world
    world.stripe.refuse_key(403, "POST")
    waiting = [desk.ask("refund", 24000 + n, charge=world.new_charge())["id"] for n in range(4)]
    beyond_the_cap = desk.hold("refund", 24000, charge=world.new_charge())
    world.stripe.accept_key()

    world.sweep(after=MINUTE, times=3)

    assert [*map(world.status, (*waiting, beyond_the_cap))] == ["executed"] * 4 + ["held"]


def test_unfreeze_says_what_it_releases_and_each_is_judged_first(desk):
    world = desk.world
    # The command has the real clock.
    world.clock.advance(int(time.time()) - world.gate.now())
    world.add_reviewer("second@example.com")
    charges = [world.new_charge() for _ in range(3)]
    world.stripe.refuse_key(403, "POST")
    by_the_removed = approved(desk, charge=charges[0])
    disputed, plain = (desk.ask("refund", charge=charge)["id"] for charge in charges[1:])
    admin.set_freeze(world.gate, True, OPERATOR)
    world.stripe.accept_key()
    remove_reviewer(world.gate, REVIEWER, OPERATOR)
    world.books.dispute(charges[1])

    asked = payonce("unfreeze", "--dry-run", "--json", world=world).json
    world.sweep(after=MINUTE)
    assert {each["id"] for each in asked["releases"]} == {by_the_removed, disputed, plain}
    assert by_the_gate(world) == []

    said = payonce("unfreeze", world=world).out
    world.sweep(after=10 * MINUTE, times=2)
    assert "3 requests, $380.00 in all" in said
    assert "no longer counts" in next(line for line in said.splitlines() if by_the_removed in line)
    assert [*map(world.refunded, charges)] == [0, 0, 4000]
    assert "releases nothing" in payonce("unfreeze", world=world).out


@pytest.mark.parametrize("action", ["credit", "transfer"])
def test_approving_the_next_hold_does_not_strand_one_whose_send_was_lost(desk, action):
    world, (first, second) = desk.world, (desk.hold(action, amount) for amount in (30000, 40000))
    world.stripe.faults.append(Fault.LOSE)
    world.approve(first)
    world.approve(second)

    world.sweep(after=MINUTE, times=2)

    assert [*map(world.status, (first, second)), len(world.stripe.writes)] == [*["executed"] * 2, 2]


@pytest.mark.parametrize("action", ["payout", "transfer"])
def test_a_list_that_the_key_may_not_read_is_not_taken_for_an_empty_one(desk, action):
    world, waiting = desk.world, unsent(desk, lambda: desk.ask(action)["id"])
    desk.by_hand(action)
    world.stripe.refuse_key(403, "GET")

    world.sweep(after=MINUTE, times=2)

    assert (world.status(waiting), by_the_gate(world)) == ("executing", [])
