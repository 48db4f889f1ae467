"""Stripe refuses the gate's own key: nothing fails, people hear, and all is paid once later."""

import pytest

from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.operate import admin
from chalicelib.gate.review.waves import WIDEST
from chalicelib.sandbox.dev import AGENT
from tests.support.actions import by_form, by_json, made, trust_payees
from tests.support.crowd import in_memory, refund_many
from tests.support.faults import watching
from tests.support.visitor import Visitor
from tests.support.world import OPERATOR, request_in, text_of


def bulletins(world):
    return [mail for mail in world.mail if "Stripe key" in mail.subject]


@pytest.mark.parametrize("status", [401, 403])
def test_a_send_waits_and_goes_once_when_the_key_works(world, status, caplog):
    trust_payees(world)
    world.stripe.refuse_key(status, "POST")

    reply = by_form(world, "transfer", key="a")
    world.sweep(after=MINUTE, times=8)

    assert (reply.status_code, request_in(reply)["status"]) == (409, "executing")
    assert "the gate's own key" in reply.json["error"]["message"]
    assert len(bulletins(world)) == 1
    assert "key_refused" in [p.attributes.get("occasion") for p in world.topic.pushes]
    assert any(getattr(line, "metric", "") == "KeyRefusals" for line in caplog.records)
    assert "****" not in world.table_text() + reply.text + str(world.mail)

    world.stripe.accept_key()
    world.sweep(after=5 * MINUTE, times=2)

    assert by_form(world, "transfer", key="a").status_code == 200
    assert len(made(world, "transfer")) == 1


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("mode", list(Mode))
def test_no_agent_is_led_to_think_that_its_own_key_is_bad(world, status, mode):
    admin.set_agent(world.gate, AGENT, OPERATOR, policy=None, mode=mode)
    world.stripe.refuse_key(status)

    replies = [world.refund(), world.call("GET", f"/v1/charges/{world.charge}")]
    world.sweep(after=MINUTE)

    assert [reply.status_code for reply in replies] == [503, 503]
    assert all(
        "Your own key is fine" in reply.text and "****" not in reply.text for reply in replies
    )
    assert len(bulletins(world)) == 1


def test_people_are_reminded_each_hour_and_no_more(world):
    world.stripe.refuse_key()
    for _ in range(7):
        world.refund()
        world.sweep(after=10 * MINUTE)

    assert len(bulletins(world)) == 2


def test_an_approval_leaves_the_hold_and_says_why(world):
    held = world.held()
    page = world.page(held)
    world.stripe.refuse_key()

    assert "Stripe refuses the gate's own key" in text_of(world.click(page, "approve"))
    assert world.status(held) == "held"


@pytest.mark.parametrize("refused", ["", "POST"])
def test_a_key_that_is_rolled_during_a_list_pauses_it(world, refused):
    world = in_memory(world)
    held, reviewer = refund_many(world, 60), Visitor(world).sign_in()
    screen = reviewer.open(f"/bulk?agent={AGENT}&action=refund")

    def roll_after_ten(name, arguments, make_the_call):
        if len(world.books.all("refund")) == 10:
            world.stripe.refuse_key(401, refused)
        return make_the_call()

    with watching(world, roll_after_ten):
        progress = reviewer.press(screen, "Approve 60")
        world.sweep(after=10 * MINUTE, times=12)

    statuses = [world.status(name) for name in held]
    assert statuses.count("executed") == 10 and statuses.count("held") >= 50 - WIDEST
    assert "Paused: Stripe refuses" in reviewer.press(progress, "Refresh").text
    assert bulletins(world)

    world.stripe.accept_key()
    world.sweep(after=MINUTE, times=12)

    assert {world.status(name) for name in held} == {"executed"}
    assert len(world.books.all("refund")) == 60


def test_after_many_hours_a_mended_key_is_still_noticed_within_minutes(world):
    trust_payees(world)
    world.stripe.refuse_key(401, "POST")
    waiting = by_json(world, "payout").json["id"]
    world.sweep(after=5 * MINUTE, times=55)
    world.stripe.accept_key()

    world.sweep(after=5 * MINUTE)

    assert world.status(waiting) == "executed"


def test_one_that_has_waited_too_long_is_given_up_and_people_are_told(world):
    trust_payees(world)
    world.stripe.refuse_key(401, "POST")
    waiting = by_json(world, "payout").json["id"]
    world.sweep(after=HOUR)
    world.stripe.accept_key()

    world.sweep(after=DAY, times=2)

    assert (world.status(waiting), made(world, "payout")) == ("failed", [])
    assert any(mail.subject.startswith("Never sent") for mail in world.mail)


def test_a_refund_that_was_made_by_hand_meanwhile_is_not_sent_as_well(world):
    world.stripe.refuse_key(403, "POST")
    waiting = world.submit().json["id"]
    world.clock.advance(HOUR)
    by_hand = world.books.refund(world.charge, amount=24000)["id"]
    world.stripe.accept_key()

    world.sweep(after=MINUTE, times=2)

    assert (world.status(waiting), world.refunded()) == ("held", 24000)
    assert by_hand in world.request(waiting)["next_step"]
    assert any(by_hand in mail.text for mail in world.mail if "duplicate" in mail.subject)
