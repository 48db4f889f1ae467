"""Delivering an agent's events to its webhook, at least once, for three days.

Each agent has a queue of its own, and one worker at a time works on it. So an endpoint that hangs
ties up one worker, however many events are owed to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from chalicelib.domain.identity.webhooks import Webhook
from chalicelib.domain.text import DAY, plural
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import AgentEvent, Endpoint, OutboxItem, WebhookHealth
from chalicelib.gate.core.ports import FULL_PAGE, Owed, WebhookCall
from chalicelib.gate.core.readable import readable
from chalicelib.gate.core.records import Lane, Ref
from chalicelib.gate.core.state import Turn
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.outbox import queue_event
from chalicelib.gate.notify.attempts import put_off

KEEP_TRYING_SECONDS = 3 * DAY
TIMEOUT_SECONDS = 10
_TURN_SECONDS = 30
_CALLS_AT_ONCE = 10


@dataclass(frozen=True, slots=True)
class _Round:
    webhook: Webhook | None
    # At most one event of each request, so that a healthy endpoint gets them in order.
    sending: list[OutboxItem]
    # Owed to a URL that the agent no longer has.
    obsolete: list[OutboxItem]
    expired: list[OutboxItem]


def agents_owed_events(gate: Gate) -> list[str]:
    """Each agent's first entry is its first to fall due, so a long backlog is stepped over."""
    listing, agents = replace(Lane.WEBHOOKS.due_by(None), keys_only=True, limit=FULL_PAGE), []
    while True:
        page = gate.store.list(listing)
        for entry in page.entries:
            agent, due_at, _ = entry.sort.split("/", 2)
            agents += [agent] if int(due_at) <= gate.now() else []
        if page.more is None:
            return [*dict.fromkeys(agents)]
        listing = replace(listing, after=f"{page.more.partition('/')[0]}/~")


def post_events(gate: Gate, agent: str) -> None:
    """A worker that finds the turn taken can leave: whoever has it looks again afterwards."""
    while due := _next_due(gate, agent):
        if gate.time_left() <= TIMEOUT_SECONDS:
            gate.workers.wake([Owed(Lane.WEBHOOKS, due[0].key)])
            return
        turn = Turn(gate.nonce(), gate.now() + _TURN_SECONDS)
        round_ = gate.transact(partial(_begin, gate, agent, turn, due))
        if round_ is None:
            return
        problems = _send(gate, round_)
        gate.with_at_least(1).transact(partial(_end, gate, agent, turn, round_, problems))
        if round_.expired:
            log.error("%s to %s went undelivered", plural(len(round_.expired), "event"), agent)
        if any(problems):
            log.warning("the webhook of %s %s", agent, max(problems))
        # It is down. The rest of its backlog would only add to its troubles.
        if len(problems) == _CALLS_AT_ONCE and all(problems):
            return


def _next_due(gate: Gate, agent: str) -> list[Ref[OutboxItem]]:
    listing = records.events_due(agent, gate.now())
    items = islice(readable(OutboxItem, gate.rows(listing)), listing.limit)
    return [records.outbox_item(item.subject, item.name) for item in items]


def _begin(
    gate: Gate, agent: str, turn: Turn, due: Sequence[Ref[OutboxItem]], tx: Transaction
) -> _Round | None:
    now, ref = gate.now(), records.endpoint(agent)
    tx.load(ref, records.agent(agent))
    endpoint = tx.require(ref)
    if endpoint.turn and endpoint.turn != turn and endpoint.turn.until > now:
        return None
    tx.put(ref, replace(endpoint, turn=turn))

    webhook = tx.require(records.agent(agent)).webhook
    round_ = _Round(webhook, [], [], [])
    # Read after the turn, or what its last holder sent might still seem to be owed.
    for item in tx.peek_all(due):
        event, busy = _event(item), {_event(other).request for other in round_.sending}
        if webhook is None or event.webhook != webhook.id:
            round_.obsolete.append(item)
        elif now > item.created + KEEP_TRYING_SECONDS:
            round_.expired.append(item)
        elif len(busy) < _CALLS_AT_ONCE and event.request not in busy:
            round_.sending.append(item)
    return round_


def _send(gate: Gate, round_: _Round) -> Sequence[str]:
    if not (round_.webhook and round_.sending):
        return []
    assert gate.webhooks, "only a gate that can post has agents with webhooks"
    url, secret = round_.webhook.url, round_.webhook.secret(gate.secrets().link_secret)
    events = map(_event, round_.sending)
    calls = [WebhookCall(url, secret, event.id, event.body.encode()) for event in events]
    return gate.webhooks.post(calls, timeout_seconds=TIMEOUT_SECONDS)


def _end(
    gate: Gate, agent: str, turn: Turn, round_: _Round, problems: Sequence[str], tx: Transaction
) -> None:
    items = [*round_.sending, *round_.obsolete, *round_.expired]
    refs = [records.outbox_item(item.subject, item.name) for item in items]
    tx.load(records.endpoint(agent), *refs)
    endpoint = tx.require(records.endpoint(agent))
    if endpoint.turn != turn:
        return  # This commit has happened already, or the turn lapsed and another has it.
    # As they are now: their text may have been erased during the send.
    failed = tx.peek_all(ref for ref, problem in zip(refs, problems, strict=False) if problem)
    for ref in refs:
        tx.put(ref, None)
    for item in failed:
        queue_event(tx, put_off(gate, item))
    health = _health(endpoint.health, round_, problems, gate.now())
    tx.put(records.endpoint(agent), Endpoint(agent, health=health))


def _health(
    was: WebhookHealth | None, round_: _Round, problems: Sequence[str], now: int
) -> WebhookHealth | None:
    if round_.webhook is None:
        return None
    health = was if was and was.webhook == round_.webhook.id else WebhookHealth(round_.webhook.id)
    if round_.expired:
        health = replace(health, gave_up_at=now)
    if any(problems):
        return replace(health, problem=max(problems), since=health.since or now)
    return replace(health, problem="", since=0) if problems else health


def _event(item: OutboxItem) -> AgentEvent:
    assert isinstance(item.content, AgentEvent)
    return item.content
