"""Groups of reviewers, escalation, and who is mailed."""

import pytest

from chalicelib.domain.identity.reviewers import Method, Role
from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.operate.reviewers import Change, find_reviewer, set_reviewer
from chalicelib.gate.outbox.throttle import HANDFUL
from chalicelib.gate.query.shortfalls import empty_groups, shortfalls
from chalicelib.gate.review.decide import DecisionForm, Result, review
from chalicelib.sandbox.dev import REVIEWER
from tests.support.crowd import in_memory
from tests.support.faults import intercept
from tests.support.visitor import large
from tests.support.world import OPERATOR, text_of

ANA, BO, CFO = "ana@example.com", "bo@example.com", "cfo@example.com"
AFTER_FOUR_HOURS = {"after": "4h", "to": ["@finance"]}


@pytest.fixture
def world(world):
    return in_memory(world)


def change(world, email, **what):
    set_reviewer(world.gate, find_reviewer(world.gate, email), Change(**what), OPERATOR)


def mailed(world, since=0):
    return sorted(mail.to for mail in world.mail[since:])


def test_a_hold_for_a_group_is_mailed_to_it_and_waits_for_it(world):
    world.add_reviewer(CFO, "finance")
    world.use_policy(rules=[large(reviewers=["@finance"])])

    held = world.held()
    assert mailed(world) == [CFO]
    assert "LARGE can be approved only by @finance" in text_of(world.approve(held))
    assert world.refunded() == 0
    world.approve(held, CFO)

    assert world.refunded() == 30000
    assert world.receipts(held)[-1]["reviews"][-1]["groups"] == ["finance"]


def test_an_empty_group_is_nobody_until_somebody_joins_it(world):
    world.use_policy(rules=[large(reviewers=["@finance"], escalate={"after": "1d", "to": ["@x"]})])
    held = world.held()

    assert "Nobody who decides is in @finance" in text_of(world.approve(held))
    assert [s.fix for s in shortfalls(world.gate)] == ["payonce reviewer add EMAIL --group finance"]
    assert [s.fix for s in empty_groups(world.gate)] == ["payonce reviewer add EMAIL --group x"]

    # The approval that they gave before they joined is not finance's, so they are asked again.
    change(world, REVIEWER, join=("finance",))
    world.sweep(after=MINUTE, times=2)
    assert (mailed(world), world.refunded()) == ([REVIEWER, REVIEWER], 0)
    world.approve(held)
    assert world.refunded() == 30000


def test_one_person_in_two_groups_is_one_approval(world):
    world.add_reviewer(ANA, "finance", "leads")
    world.use_policy(rules=[large(reviewers=["@finance", "@leads", ANA], approvals=2)])
    held = world.held()

    world.approve(held, ANA)
    world.approve(held, ANA)

    assert (world.status(held), len(shortfalls(world.gate))) == ("held", 1)


@pytest.mark.parametrize("loss", [{"leave": ("finance",)}, {"role": Role.VIEWER}], ids=str)
def test_an_approval_stops_counting_even_while_the_next_one_commits(world, loss):
    for email in (ANA, BO, CFO):
        world.add_reviewer(email, "finance")
    world.use_policy(rules=[large(reviewers=["@finance"], approvals=2)])
    held = world.held()
    world.approve(held, ANA)
    page = world.page(held, BO)

    with intercept(world, "store.commit", do=lambda: change(world, ANA, **loss)):
        world.click(page, "approve")

    assert world.status(held) == "held"
    world.approve(held, CFO)
    assert world.refunded() == 30000


def test_somebody_who_leaves_the_group_while_approving_decides_nothing(world):
    world.add_reviewer(ANA, "finance")
    world.use_policy(disable=["OVER_APPROVAL_THRESHOLD"], rules=[large(reviewers=["@finance"])])
    held = world.held()
    page = world.page(held, ANA)

    with intercept(world, "store.commit", do=lambda: change(world, ANA, leave=("finance",))):
        assert world.click(page, "approve").status_code == 403

    assert world.click(page, "reject").status_code == 403
    assert (world.status(held), world.stripe.writes) == ("held", [])


def test_those_whom_a_change_makes_needed_hear_of_open_holds_and_nobody_else_does(world):
    world.add_reviewer(CFO, "finance")
    world.add_reviewer(ANA, "finance")
    world.use_policy(rules=[large(reviewers=[CFO]), large(reviewers=["@finance"], code="OTHER")])
    world.held()
    assert mailed(world) == [CFO]

    world.add_reviewer(BO)
    change(world, CFO, join=("leads",))
    world.sweep(after=MINUTE)
    assert mailed(world) == [CFO]

    change(world, CFO, leave=("finance",))
    world.sweep(after=MINUTE, times=2)
    assert mailed(world) == [ANA, CFO]


def test_a_hold_escalates_once_with_a_receipt(world):
    world.add_reviewer(ANA, "leads")
    world.add_reviewer(CFO, "finance")
    world.use_policy(rules=[large(reviewers=["@leads"], escalate=AFTER_FOUR_HOURS)])
    held = world.held()

    world.sweep(after=4 * HOUR - 1)
    assert "also by @finance" in text_of(world.approve(held, CFO))
    assert (mailed(world), world.status(held)) == ([ANA], "held")
    assert list(world.gate.rows(WorkQueue.HOLDS.due_by(world.gate.now()))) == []

    world.sweep(after=1)
    world.sweep(after=HOUR, times=2)
    assert mailed(world) == [ANA, CFO]
    assert world.mail[-1].subject.startswith("Escalated after 4 hours: $300.00 refund")
    assert [r["event"] for r in world.receipts(held)].count("request.hold_escalated") == 1
    assert world.refunded() == 0

    world.approve(held, CFO)
    assert world.refunded() == 30000


def test_escalation_does_not_wait_for_the_sweeper_and_the_hold_still_expires(world):
    world.add_reviewer(CFO, "finance")
    world.use_policy(rules=[large(reviewers=[REVIEWER], escalate=AFTER_FOUR_HOURS)])
    held, forgotten = world.held(), world.held(charge=world.new_charge())
    seen = world.page(held).fields["seen"]
    world.clock.advance(4 * HOUR)

    cfo = find_reviewer(world.gate, CFO)
    form = DecisionForm(reviewer=cfo, method=Method.EMAIL, choice=Choice.APPROVE, seen=seen)
    assert review(world.gate, held, form).result is Result.CLOSED
    events = [receipt["event"].removeprefix("request.") for receipt in world.receipts(held)]
    assert events == ["held", "hold_escalated", "executing", "executed"]

    world.sweep()
    world.sweep(after=world.gate.read(records.request(forgotten)).held_until - world.gate.now())
    assert world.status(forgotten) == "expired"


def test_a_rule_that_has_its_approval_does_not_escalate(world):
    world.add_reviewer(ANA)
    world.add_reviewer(CFO, "finance")
    escalating = large(reviewers=[REVIEWER], escalate=AFTER_FOUR_HOURS)
    world.use_policy(rules=[escalating, large(reviewers=[ANA], code="OTHER")])
    held = world.held()
    world.approve(held)

    world.sweep(after=5 * HOUR)

    assert CFO not in mailed(world)
    assert world.receipts(held)[-1]["event"] == "request.reviewed"
    assert list(world.gate.rows(WorkQueue.HOLDS.due_by(world.gate.now()))) == []


def test_many_holds_that_escalate_together_make_one_email(world):
    world.add_reviewer(CFO, "finance")
    world.use_policy(rules=[large(reviewers=[REVIEWER], escalate=AFTER_FOUR_HOURS)])
    for _ in range(HANDFUL + 1):
        world.held(charge=world.new_charge())
    world.sweep(after=10 * MINUTE, times=2)
    before = len(world.mail)

    world.sweep(after=4 * HOUR)
    world.sweep(after=10 * MINUTE)

    assert mailed(world, before) == [CFO]
    assert world.mail[-1].subject == "11 requests by billing-agent escalated"
