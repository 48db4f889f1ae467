"""Putting mail, alerts and events in the outbox, in the commit of the change that they tell of."""

import json
from contextlib import suppress
from dataclasses import replace

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, one_line, span
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import (
    AgentEvent,
    Content,
    Email,
    Occasion,
    OutboxItem,
    event_id,
)
from chalicelib.gate.core.ports import Push, UnavailableError
from chalicelib.gate.core.slack_records import Show, SlackNews
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.present.api_objects import request_object

ALERT = "reviewer.alert"
UPDATED = "gate_request.updated"


def tell_people(gate: Gate, tx: Transaction, request: Request, occasion: Occasion) -> None:
    """Only the request's own rows are written. Bursts are noticed later, on delivery."""
    now = gate.now()
    owe(tx, request, f"{occasion}/letter", Email(occasion), now)
    if occasion is Occasion.HELD:
        reminder = Occasion.REMINDER
        owe(tx, request, f"{reminder}/letter", Email(reminder), remind_at(request))


def tell_again(gate: Gate, tx: Transaction, hold: Request) -> None:
    """For a hold that needs approvals which it did not before. It has its reminder already."""
    owe(tx, hold, f"{Occasion.HELD}/letter", Email(Occasion.HELD), gate.now())


def show_in_slack(gate: Gate, tx: Transaction, request: Request, was: Status | None) -> None:
    """For each change to a request that is, or once was, a hold."""
    if request.hold is None:
        return
    # If the secret cannot be read the change goes ahead, and delivery finds out.
    with suppress(UnavailableError):
        if not gate.connected_slack():
            return
    new = request.status is Status.HELD and was is not Status.HELD
    owe(tx, request, "slack", SlackNews(Show.NEW_HOLD if new else Show.CHANGE), gate.now())


def owe_event(tx: Transaction, request: Request, now: int) -> None:
    """To SNS, and to the agent's webhook if it has one."""
    assert request.receipt
    sequence = request.receipt.sequence
    owe_push(tx, push := event_push(request_object(request, now), sequence, now), sequence, now)
    agent = tx.peek(records.agent(request.agent))
    if agent and agent.webhook:
        event = AgentEvent(
            webhook=agent.webhook.id, request=request.id, sequence=sequence, body=push.message
        )
        queue = f"{records.EVENT_QUEUE}{agent.name}"
        queue_event(tx, OutboxItem(subject=queue, name="", content=event, created=now, due_at=now))


def event_push(shown: JsonObject, sequence: int, created: int) -> Push:
    """`shown` is the request as the API gives it."""
    request_id = str(shown["id"])
    message = {
        "id": event_id(request_id, sequence),
        "type": UPDATED,
        "created": created,
        "sequence": sequence,
        "data": {"object": shown},
    }
    filters = {name: str(shown[name]) for name in ("agent", "action", "status", "decision", "mode")}
    attributes = {"type": UPDATED, "request": request_id, **filters}
    return Push(UPDATED, json.dumps(message, ensure_ascii=False), attributes)


def owe_push(tx: Transaction, event: Push, sequence: int, at: int) -> None:
    put_in_outbox(tx, event.attributes["request"], records.event_name(sequence), event, at, at)


def queue_event(tx: Transaction, item: OutboxItem) -> None:
    """Its name is its place in the queue: by when it is due, and a new one before any retry."""
    event = item.content
    assert isinstance(event, AgentEvent)
    name = f"{item.due_at if item.failures else 0:012}/{event.request}/{event.sequence:06}"
    tx.put(records.outbox_item(item.subject, name), replace(item, name=name))


def owe(tx: Transaction, request: Request, what: str, content: Content, at: int) -> None:
    assert request.receipt
    put_in_outbox(tx, request.id, f"{request.receipt.sequence:06}/{what}", content, at, at)


def put_in_outbox(
    tx: Transaction, subject: str, name: str, content: Content, created: int, due_at: int
) -> None:
    item = OutboxItem(subject=subject, name=name, content=content, created=created, due_at=due_at)
    tx.put(records.outbox_item(subject, name), item)


def bulletin(
    tx: Transaction, subject: str, name: str, now: int, title: str, *paragraphs: str
) -> None:
    """News of the gate itself, for every reviewer."""
    email = Email(Occasion.STUCK, paced=True, bulletin=(title, *paragraphs))
    put_in_outbox(tx, subject, f"{name}/letter", email, now, now)


def remind_at(request: Request) -> int:
    """With a quarter of the hold's time left, but no more than a day."""
    return request.held_until - min((request.held_until - request.changed_at) // 4, DAY)


def overtaken(request: Request, occasion: Occasion, now: int) -> bool:
    """Whether there is no longer anything to tell."""
    if occasion.asks_for_review:
        return request.status is not Status.HELD or request.overdue(now)
    return occasion is Occasion.STUCK and not request.status.unsettled


def alert_line(request: Request, occasion: Occasion, now: int) -> str:
    """For a subject line or a text message. None of the agent's own words are in it."""
    what = one_line(f"{request.movement} by {request.agent}")
    match occasion:
        case Occasion.HELD if request.verdict.duplicate:
            return f"Possible duplicate: {what}"
        case Occasion.HELD if request.is_too_late(request.held_until):
            return f"Review within {span(request.held_until - now)}: {what}"
        case Occasion.HELD:
            return f"Review: {what}"
        case Occasion.ESCALATED:
            return f"Escalated after {span(now - request.held_since)}: {what}"
        case Occasion.REMINDER:
            return f"Expires in {span(request.held_until - now)}: {what}"
        case Occasion.STUCK:
            return f"Needs a person: {what} has no outcome"
        case Occasion.GIVEN_UP:
            return f"Never sent: {what}"
        case Occasion.MISSED:
            return f"Deadline missed: {what}"
        case Occasion.FAILED_LATER:
            return f"Failed after it was made: {what}"
        case Occasion.REFUND_FAILED:
            return f"Its refund failed: {what}"
        case Occasion.PAID_AFTER_ALL:
            return f"Paid after all: {what}"
        case Occasion.PAID_TWICE:
            return f"May have been paid twice: {what}"
        case Occasion.DENIED:
            return f"Denied: {what}"


def burst_line(how_many: str, agents: str, occasion: Occasion) -> str:
    state = {
        Occasion.HELD: "waiting for review",
        Occasion.ESCALATED: "escalated",
        Occasion.REMINDER: "about to expire",
        Occasion.STUCK: "with no outcome",
        Occasion.DENIED: "denied",
    }[occasion]
    return f"{how_many} by {agents} {state}"


def alert(line: str, where: str, agent: str, occasion: Occasion) -> Push:
    """`where` is a page of the console, which asks who is there; never a personal link."""
    attributes = {"type": ALERT, "occasion": occasion.value, "agent": agent}
    return Push(line, f"[Payonce] {line}. {where}".strip(), attributes)
