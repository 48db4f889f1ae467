"""The sweeper: whatever is owed gets done, through the ordinary use cases.

It is safe to run twice at once. Each chore has a track of its own, so that a slow Stripe cannot
keep holds from expiring. None reads an agent that has nothing open.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from chalicelib.domain.requests.batches import Batch
from chalicelib.domain.requests.request import Request
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.ports import MAX_CHANGES, UnavailableError
from chalicelib.gate.core.readable import peek_readable
from chalicelib.gate.core.records import Lane
from chalicelib.gate.notify.events import publish_events
from chalicelib.gate.notify.throttle import GATHER_AT_ONCE, gather
from chalicelib.gate.notify.webhooks import agents_owed_events, post_events
from chalicelib.gate.operate.budget_upkeep import count_budgets
from chalicelib.gate.operate.channels import CHANNELS
from chalicelib.gate.operate.chores import chunks, owed, surviving
from chalicelib.gate.operate.recoveries import recover_sends
from chalicelib.gate.operate.reindex import reindex
from chalicelib.gate.operate.sealing import loose_ends_in, seal_receipts
from chalicelib.gate.operate.summaries import summarize
from chalicelib.gate.pay.holds import expire
from chalicelib.gate.pay.refiling import refile
from chalicelib.gate.query.open_requests import hold_briefs
from chalicelib.gate.review.batches import work_on
from chalicelib.gate.stripe.binding import check_key

Chore: TypeAlias = Callable[[Gate], object]


def sweep(gate: Gate) -> None:
    for track in tracks(gate):
        track()


def tracks(gate: Gate) -> list[Callable[[], None]]:
    """The parts of a sweep. Each may take a whole invocation, so Lambda runs them side by side."""
    apart: list[Chore] = [recover_sends, _close_holds, work_on_batches, _post_emails]
    apart += [_bind_to_stripe, _publish_events, count_budgets, reindex, refile]
    apart += [partial(_deliver, n) for n in CHANNELS if n not in (Lane.EMAILS, Lane.WEBHOOKS)]
    with surviving("the webhooks"):
        apart += [partial(post_events, agent=agent) for agent in agents_owed_events(gate)]
    together = partial(_in_turn, gate, seal_receipts, summarize)
    return [together, *(partial(_in_turn, gate, chore) for chore in apart)]


def _in_turn(gate: Gate, *chores: Chore) -> None:
    gate = gate.within()
    for chore in chores:
        with surviving("a sweep"):
            chore(gate)


def _publish_events(gate: Gate) -> None:
    """In the order in which sealing moves them, so that none slips between the two lanes."""
    for listing in (Lane.UNSEALED.due_by(None), Lane.EVENTS.due_by(gate.now())):
        listed = loose_ends_in(gate, listing)
        due = (ends.subject for ends in listed if ends.has_events_due(gate.now()))
        for requests in chunks(due, MAX_CHANGES):
            with surviving("events"):
                publish_events(gate, requests)


def _bind_to_stripe(gate: Gate) -> None:
    """Even a gate that is idle, so that it knows its account before its key can be changed."""
    with suppress(UnavailableError):
        check_key(gate)


def _close_holds(gate: Gate) -> None:
    for request in owed(gate, Request, Lane.HOLDS.due_by(gate.now())):
        with surviving(request.id):
            expire(gate, request.id)
    # Revoking an agent cancels its holds, but may have missed some in a lagging index.
    holds = hold_briefs(gate.for_showing())
    agents = peek_readable(gate.begin(), map(records.agent, sorted({h.agent for h in holds})))
    revoked = {agent.name for agent in agents if agent.revoked}
    for hold in holds:
        if hold.agent in revoked and gate.time_left() > 0:
            with surviving(hold.id):
                expire(gate, hold.id)


def _post_emails(gate: Gate) -> None:
    """All are gathered before any is posted, so that a digest waits for the end of its burst."""
    emails: list[OutboxItem] = []
    listing = gate.within(gate.time_left() / 2)
    for batch in chunks(owed(listing, OutboxItem, Lane.EMAILS.due_by(gate.now())), GATHER_AT_ONCE):
        left = batch
        with surviving("a burst"):
            left = gather(gate, batch)
        emails += left
    CHANNELS[Lane.EMAILS](gate, emails)


def work_on_batches(gate: Gate) -> None:
    for batch in owed(gate, Batch, Lane.BATCHES.due_by(gate.now())):
        with surviving(batch.id):
            work_on(gate, batch.id)


def _deliver(lane: Lane, gate: Gate) -> None:
    for items in chunks(owed(gate, OutboxItem, lane.due_by(gate.now())), MAX_CHANGES):
        with surviving(lane):
            CHANNELS[lane](gate, items)
