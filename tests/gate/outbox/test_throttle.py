"""Nobody is left waiting, and nobody is flooded."""

import pytest

from chalicelib.domain.text import DAY, HOUR, MINUTE
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.operate.reviewers import remove_reviewer
from chalicelib.sandbox.browser import Page
from chalicelib.sandbox.dev import AGENT, REVIEWER
from chalicelib.sandbox.stripe.api import Fault
from tests.support.crowd import in_memory, refund_many
from tests.support.faults import intercept, watching
from tests.support.visitor import large
from tests.support.world import OPERATOR, PUBLIC_URL

ANA = "ana@example.com"


@pytest.fixture
def world(world):
    return in_memory(world)


def subjects(world, since=0, to=REVIEWER):
    return [mail.subject for mail in world.mail[since:] if mail.to == to]


def alerts(world):
    return [push.subject for push in world.topic.of_type("reviewer.alert")]


def test_a_handful_of_holds_each_get_their_own_mail_at_once(world):
    held = refund_many(world, 10)

    assert subjects(world) == [f"Review: $300.00 refund by {AGENT} ({id_})" for id_ in held]
    assert alerts(world) == [f"Review: $300.00 refund by {AGENT}"]


def test_a_hold_in_a_burst_writes_no_shared_row_but_the_ledger(world):
    refund_many(world, 10)
    touched = set()

    def note(name, arguments, make_the_call):
        if name == "store.commit":
            touched.update(change.key.partition.partition("/")[0] for change in arguments[0])
        return make_the_call()

    with watching(world, note):
        (held,) = refund_many(world, 1)

    assert touched == {held, "history", "owner", "ledger", "agents"}


def test_a_slow_burst_makes_a_few_digests_and_one_alert(world):
    for _ in range(30):
        refund_many(world, 3)
        world.sweep(after=MINUTE)
    world.sweep(after=5 * MINUTE, times=4)

    digests = subjects(world, 10)
    assert len(digests) <= 3 and digests[-1] == f"90 requests by {AGENT} waiting for review"
    assert alerts(world)[4:] == [f"More than 10 requests by {AGENT} waiting for review"]


def test_a_digest_puts_duplicates_first_each_with_a_link_that_works(world):
    refund_many(world, 25)
    world.refund()
    duplicate = world.held(24000)
    world.sweep(after=MINUTE, times=2)

    text = world.mail[-1].text
    links = [word.removeprefix(PUBLIC_URL) for word in text.split() if "/review/" in word]

    assert "$7,740.00" in text and "And 6 more" in text and duplicate in links[0]
    world.click(Page(world.open("GET", links[0]).text), "reject")
    assert world.status(duplicate) == "rejected"


def test_a_digest_holds_only_what_its_reader_may_decide(world):
    world.add_reviewer(ANA)
    world.use_policy(disable=["OVER_APPROVAL_THRESHOLD"], rules=[large(reviewers=[ANA])])
    refund_many(world, 12)

    world.sweep(after=MINUTE, times=2)

    assert (subjects(world), len(subjects(world, to=ANA))) == ([], 11)


def test_a_digest_stays_owed_until_it_has_gone(world):
    def refuse():
        raise UnavailableError("SES answered Throttling.")

    refund_many(world, 12)
    with intercept(world, "mailer.send", do=refuse):
        world.sweep(after=MINUTE, times=2)

    world.sweep(after=MINUTE, times=2)

    assert subjects(world, 10) == [f"12 requests by {AGENT} waiting for review"]


def test_one_agents_burst_does_not_delay_anothers_hold(world):
    refund_many(world, 12)

    (held,) = refund_many(world, 1, key=world.add_agent("second"))

    assert held in world.mail[-1].subject


def test_after_a_burst_a_hold_gets_its_own_mail_again(world):
    refund_many(world, 12)
    world.sweep(after=MINUTE, times=2)
    world.clock.advance(15 * MINUTE)

    assert world.held() in world.mail[-1].subject


def test_reviewers_who_keep_up_get_a_mail_for_each_hold(world):
    for _ in range(15):
        world.approve(*refund_many(world, 1))

    assert len(world.mail) == len(world.stripe.writes) == 15


def test_a_burst_of_denials_sends_one_alert_and_a_few_send_none(world):
    refund_many(world, 10, 99000)
    world.sweep(after=MINUTE, times=3)
    assert (alerts(world), world.mail) == ([], [])

    for _ in range(5):
        refund_many(world, 12, 99000)
        world.sweep(after=5 * MINUTE)

    assert alerts(world) == [f"More than 10 requests by {AGENT} denied"]
    (mail,) = world.mail
    assert "EXCEEDS_REFUNDABLE" in mail.text and "token=" not in mail.text


def test_a_denial_whose_event_is_tried_again_counts_once(world):
    world.topic.down = True
    refund_many(world, 3, 99000)
    world.sweep(after=MINUTE, times=6)

    assert world.mail == []


def test_an_outage_makes_one_digest_of_unknown_outcomes(world):
    world.stripe.faults.extend([Fault.FAIL_EARLY] * 14)
    refund_many(world, 14, 100)

    world.sweep(after=MINUTE, times=10)

    assert subjects(world) == [f"14 requests by {AGENT} with no outcome"]
    assert len(alerts(world)) == 1


@pytest.mark.parametrize(
    ("lasts", "due", "left"), [("72h", 54 * HOUR, "18 hours"), ("20m", 15 * MINUTE, "5 minutes")]
)
def test_one_reminder_comes_before_a_hold_expires(world, lasts, due, left):
    world.use_policy(hold_expires_after=lasts)
    held = world.held()
    world.sweep(after=due - 1)
    assert len(world.mail) == 1

    world.sweep(after=1, times=3)

    assert subjects(world, 1) == [f"Expires in {left}: $300.00 refund by {AGENT} ({held})"]
    assert len(alerts(world)) == 2
    del world.mail[0]
    world.approve(held)
    assert world.refunded() == 30000


def test_the_reminder_goes_only_to_those_who_have_yet_to_decide(world):
    world.add_reviewer(ANA)
    world.use_policy(rules=[large(approvals=2)])
    world.approve(world.held())

    world.sweep(after=60 * HOUR)

    assert [mail.to for mail in world.mail[2:]] == [ANA]


def test_a_decided_hold_has_no_reminder_and_leaves_nothing_owed(world):
    world.approve(world.held())

    world.sweep(after=3 * DAY)

    assert len(world.mail) == 1
    assert list(world.gate.rows(WorkQueue.EMAILS.due_by(None))) == []


def test_a_burst_has_one_reminder(world):
    refund_many(world, 40)
    world.sweep(after=MINUTE, times=2)

    world.sweep(after=54 * HOUR)
    world.sweep(after=MINUTE, times=2)

    assert subjects(world, 11) == [f"40 requests by {AGENT} about to expire"]


def test_a_reviewer_who_is_added_later_is_mailed_the_open_holds(world):
    decided, waiting = refund_many(world, 2)
    world.reject(decided)

    world.add_reviewer(ANA)
    world.sweep(times=2)

    assert [mail.to for mail in world.mail[2:]] == [ANA]
    world.approve(waiting, ANA)
    assert world.status(waiting) == "executed"


def test_with_many_open_a_new_reviewer_gets_one_digest(world):
    refund_many(world, 6)
    refund_many(world, 6, key=world.add_agent("second"))

    world.add_reviewer(ANA)
    world.sweep(times=2)

    assert subjects(world, to=ANA) == ["12 requests by 2 agents waiting for review"]


def test_mail_owed_to_a_reviewer_who_has_gone_is_dropped(world):
    world.held()
    world.add_reviewer(ANA)
    remove_reviewer(world.gate, ANA, OPERATOR)

    world.sweep()

    assert subjects(world, to=ANA) == []
    assert list(world.gate.rows(WorkQueue.EMAILS.due_by(world.gate.now() + HOUR))) == []
