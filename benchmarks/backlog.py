"""Work that piles up: lists, unknown outcomes, mail, webhooks and agents. All of it is modelled."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from benchmarks.lambdas import Lambdas
from benchmarks.rig import OPERATOR, Figure, new_charge, refund, under_one_budget
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.identity.reviewers import Method
from chalicelib.domain.ledger.ledger import Ledger
from chalicelib.domain.requests.entry import Entry
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Change, Effect, Index, Row
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.inbound.stripe_events import Event, on_event
from chalicelib.gate.journal.ledgers import ledger_of
from chalicelib.gate.journal.seal import seal_receipts
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.reviewers import add_reviewer
from chalicelib.gate.operate.summaries import summarize
from chalicelib.gate.operate.sweep import sweep
from chalicelib.gate.pay.callers import authenticate
from chalicelib.gate.pay.submit import Ask, submit
from chalicelib.gate.review.batches import start_batch
from chalicelib.gate.review.decide import DecisionForm, review
from chalicelib.gate.review.listing import rehearse

# Stripe allows 25 calls a second in test mode. Half are left to the team's other code.
_CALLS_A_SECOND = 12
_WEBHOOK = "https://agent.example/events"


def measure() -> Iterator[Figure]:
    yield from approvals(1000)
    yield approvals_for_one_customer(30)
    yield from unknown_outcomes(360, outage_seconds=20 * MINUTE)
    yield from reviewers(200)
    yield from stripe_event(1000)
    yield approval_to_webhook()
    yield sweeping(5000)


def approvals(count: int) -> Iterator[Figure]:
    model = Lambdas()
    model.gate = replace(model.gate, policies=under_one_budget(model.at_once, 0)[0].policies)
    holds = [_hold(model.at_once, model.key) for _ in range(count)]
    took = _approve_as_a_list(model, holds)
    yield Figure(f"{count:,} approvals under one budget, tab closed", took, 4 * MINUTE, "s")
    yield from _at_stripe(model, holds)


def approvals_for_one_customer(count: int) -> Figure:
    """The floor: each is judged on how the last one ended."""
    model = Lambdas()
    model.instant.customer = "cus_1"
    holds = [_hold(model.at_once, model.key, amount=30000 + number) for number in range(count)]
    return Figure(
        "  each, if all are for one customer", _approve_as_a_list(model, holds) / count, unit="s"
    )


def _approve_as_a_list(model: Lambdas, holds: list[Request]) -> float:
    _clear_the_scene(model)
    items, took = [each.item for each in rehearse(model.at_once, holds)], []
    model.charge_cpu = True

    def story() -> None:
        with model.invocation() as gate:
            start_batch(gate, gate.new_id("gb"), items, _approval(model, ""))
        took.append(model.sweep_until(lambda: len(model.instant.refunded) >= len(holds)))

    model.run(story)
    return took[0]


def unknown_outcomes(count: int, outage_seconds: int) -> Iterator[Figure]:
    model = Lambdas()

    def reads_only(call: StripeCall, **_: object) -> StripeReply | None:
        return model.instant.send(call) if call.method == "GET" else None

    unanswered = replace(model.at_once, stripe=SimpleNamespace(send=reads_only))
    unknown = [refund(unanswered, model.key) for _ in range(count)]
    back_at, paid, figures = model.now() + outage_seconds, model.instant.refunded, []
    model.stripe_down_until = back_at

    def story() -> None:
        model.sweep_until(lambda: model.now() >= back_at)
        figures.append(len(model.stripe_calls) * MINUTE / outage_seconds)
        model.charge_cpu = True
        figures.append(model.sweep_until(lambda: len(paid) >= count))

    logging.disable(logging.WARNING)
    model.run(story)
    logging.disable(logging.NOTSET)
    yield Figure(f"{count} unknown outcomes, once Stripe is back", figures[1], 3 * MINUTE, "s")
    yield Figure("  calls a minute while it was down", figures[0], 10, "")
    yield from _at_stripe(model, unknown)


def reviewers(count: int) -> Iterator[Figure]:
    (one, small, _), (many, large, mailed) = _reply_to_a_hold(1), _reply_to_a_hold(count)
    detail = f"{many:.2f} s; the last is mailed after {mailed:.0f} s"
    yield Figure(
        f"The reply to a hold: {count} reviewers against one", many / one, 1.01, "x", detail
    )
    yield Figure("  the bytes of its commit", large / small, 1.01)
    yield Figure("  if SES hangs", _reply_to_a_hold(1, ses_seconds=10)[0] / one, 1.01)


def stripe_event(count: int) -> Iterator[Figure]:
    model, charge = Lambdas(), new_charge()
    holds = _holds_on_one_charge(model, charge, count)
    _clear_the_scene(model)
    model.instant.refunded_by_hand = 100
    event = Event.model_validate({"data": {"object": {"id": charge, "object": "charge"}}})
    began, figures = model.now(), []

    def story() -> None:
        with model.invocation() as gate:
            on_event(gate, event)
            figures.append(model.trips["commit"])
        figures.append(model.now() - began)

    model.run(story)
    after = model.at_once.begin().peek_all(records.request(hold.id) for hold in holds)
    stale = sum(now.receipt == was.receipt for now, was in zip(after, holds, strict=True))
    name = f"A webhook about a charge with {count:,} holds"
    yield Figure(f"{name}: commits", figures[0], 10, "", f"answered in {figures[1]:.1f} s")
    detail = f"workers end after {model.now() - began:.0f} s"
    yield Figure("  holds never judged again", stale, 0, "", detail)


def approval_to_webhook() -> Figure:
    model = Lambdas()
    hold = _hold(model.at_once, model.key)
    admin.set_agent(model.at_once, hold.agent, OPERATOR, webhook=_WEBHOOK)
    _clear_the_scene(model)
    model.charge_cpu, began = True, model.now()

    def story() -> None:
        with model.invocation() as gate:
            review(gate, hold.id, _approval(model, hold.snapshot.summary))

    model.run(story)
    heard = min(at for at, body in model.posted if b'"executed"' in body)
    return Figure("From an approval to the agent's webhook", heard - began, 2, "s")


def sweeping(agents: int) -> Figure:
    few, many = _round_trips_of_a_sweep(10), _round_trips_of_a_sweep(agents)
    return Figure(f"Round trips of an idle sweep, {agents:,} agents", many, few, "", f"10: {few}")


def _round_trips_of_a_sweep(agents: int) -> int:
    """Of each ten, three are revoked and one has a webhook. All are under one budget."""
    model = Lambdas()
    gate, _ = under_one_budget(model.at_once, agents)
    model.gate = replace(model.gate, policies=gate.policies)
    for number in range(agents):
        if number % 10 < 3:
            admin.revoke_agent(gate, f"agent-{number}", OPERATOR)
        elif number % 10 == 3:
            admin.set_agent(gate, f"agent-{number}", OPERATOR, webhook=_WEBHOOK)
    _clear_the_scene(model)
    for _ in range(2):
        model.wait(HOUR)
        sweep(gate)
    model.trips.clear()
    model.run(model.sweep)
    return model.trips.total()


def _reply_to_a_hold(count: int, ses_seconds: float | None = None) -> tuple[float, int, float]:
    """How long it takes, the bytes of its commit, and when the last reviewer is mailed."""
    model = Lambdas()
    model.ses_seconds = ses_seconds or model.ses_seconds
    for number in range(1, count):
        add_reviewer(model.at_once, f"reviewer{number}@example.com", OPERATOR)
    _hold(model.at_once, model.key)
    model.commits.clear()
    model.mailed.clear()
    began, replied = model.now(), []

    def story() -> None:
        with model.invocation() as gate:
            _hold(gate, model.key)
        replied.append(model.now() - began)

    model.run(story)
    assert len(model.mailed) == count
    rows = (change.effect for change in model.commits[0] if isinstance(change.effect, Row))
    return replied[0], sum(len(row.body) for row in rows), model.mailed[-1] - began


def _holds_on_one_charge(model: Lambdas, charge: str, count: int) -> list[Request]:
    """Each is made with an empty ledger, since making them on a growing one takes half a minute."""

    def file(entries: tuple[Entry, ...], tx: Transaction) -> None:
        tx.load(ref := ledger_of(holds[0]))
        tx.put(ref, Ledger(entries))

    gate, holds = model.at_once, []
    for number in range(count):
        holds.append(_hold(gate, model.key, charge, 30000 + number))
        gate.transact(partial(file, ()))
    gate.transact(partial(file, tuple(hold.entry for hold in holds)))
    return holds


def _hold(gate: Gate, key: str, charge: str | None = None, amount: int = 30000) -> Request:
    quiet = gate if gate.workers else replace(gate, workers=SimpleNamespace(wake=len))
    ask = Ask(Refund(charge=charge or new_charge(), amount=amount))
    hold = submit(quiet.within(), authenticate(gate, key), ask).request
    assert hold.status == "held"
    return hold


def _approval(model: Lambdas, seen: str) -> DecisionForm:
    return DecisionForm(
        reviewer=model.reviewer, method=Method.EMAIL, choice=Choice.APPROVE, seen=seen
    )


def _clear_the_scene(model: Lambdas) -> None:
    """What setting it left owed is no part of the measure."""
    for row in [*model.rows.rows.values()]:
        if (place := row.places.get(Index.DUE)) and place.partition == WorkQueue.EMAILS:
            model.rows.commit([Change(row.key, row.version, Effect.DELETE)])
    seal_receipts(model.at_once)
    summarize(model.at_once)
    model.trips.clear()


def _at_stripe(model: Lambdas, requests: list[Request]) -> Iterator[Figure]:
    yield Figure(
        "  calls to Stripe in the busiest second", model.busiest_second(), _CALLS_A_SECOND, ""
    )
    paid = Counter(model.instant.refunded)
    yield Figure("  lost or doubled", sum(paid[r.movement.target] != 1 for r in requests), 0, "")
