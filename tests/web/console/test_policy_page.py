"""The Policy page says what is deployed, who can approve, and how full each budget is."""

from chalicelib.adapters.policy_files import load_policies
from chalicelib.domain.identity.agents import Mode
from chalicelib.gate.operate import admin
from chalicelib.sandbox.dev import AGENT
from tests.support.visitor import Visitor, large
from tests.support.world import OPERATOR


def test_it_shows_rules_with_their_groups_and_budgets_with_their_use(world, reviewer):
    world.add_reviewer("cfo@example.com", "finance")
    escalating = {"reviewers": ["@leads"], "escalate": {"after": "4h", "to": ["@finance"]}}
    world.use_policy(
        rules=[large(message="<b>Large</b>", **escalating)],
        budgets={"MONTHLY": {"per": "customer", "over": "month", "max": {"usd": "300.00"}}},
    )
    world.sweep()
    assert world.submit().json["status"] == "executed"

    screen = reviewer.open(reviewer.open().link("/policy"))

    for said in (
        f"It governs {AGENT}.",
        "if the charge has an open inquiry and no chargeback.",
        "After 4 hours it also goes to @finance",
        "@finance: cfo@example.com",
        "Nobody could satisfy LARGE until it has waited 4 hours.",
        "<b>Large</b>",
        f"Customer {world.customer} $240.00 of $300.00 (80%)",
    ):
        assert said in screen.text
    assert [given["value"] for tag, given in screen.tags if tag == "progress"] == ["80"]
    assert "No agent is under this policy" in reviewer.open(screen.link("name=billing")).text


def test_it_says_when_a_policy_is_not_what_decides(world, reviewer):
    world.use_policy()
    admin.set_agent(world.gate, AGENT, OPERATOR, policy=None, mode=Mode.OBSERVE)
    world.change_gate(policies=load_policies())

    screen = reviewer.open("/policy")

    assert "This policy is not deployed" in screen.text and "is in observe mode" in screen.text
    assert reviewer.open("/policy?name=other").status == 404
    assert Visitor(world).open("/policy").path.startswith("/sign-in")
