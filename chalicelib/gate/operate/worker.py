"""What a woken worker does. A wake is only a hint: late, lost or repeated, it does no harm.

It names rows, since the index of owed work may not show them yet.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from chalicelib.domain.requests.batches import Batch
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.owed_work import chunks, owed, peek_readable, surviving
from chalicelib.gate.core.ports import MAX_CHANGES, Key, Owed
from chalicelib.gate.core.records import EVENT_QUEUE, Lane, Ref
from chalicelib.gate.inbound.rechecks import recheck_owed
from chalicelib.gate.migrations.table import migrate
from chalicelib.gate.operate.recoveries import recover_sends
from chalicelib.gate.outbox.mail import post
from chalicelib.gate.outbox.slack_channel import tell_slack
from chalicelib.gate.outbox.sns import publish
from chalicelib.gate.outbox.webhooks import post_events
from chalicelib.gate.pay.handover import follow
from chalicelib.gate.review.batches import work_on
from chalicelib.gate.review.slack_clicks import act_on_clicks


def _post_webhooks(gate: Gate, items: Sequence[OutboxItem]) -> None:
    for queue in {item.subject for item in items}:
        post_events(gate, queue.removeprefix(EVENT_QUEUE))


# Each delivers the outbox's items of one lane. They run side by side, so none waits for another.
CHANNELS: dict[Lane, Callable[[Gate, Sequence[OutboxItem]], None]] = {
    Lane.EMAILS: post,
    Lane.PUSHES: publish,
    Lane.WEBHOOKS: _post_webhooks,
    Lane.SLACK: tell_slack,
    Lane.CLICKS: act_on_clicks,
    Lane.RECHECKS: recheck_owed,
}


def jobs(gate: Gate, owed: Sequence[Owed]) -> list[Callable[[], None]]:
    """One for each lane, for each agent's webhook and for each send, to be run side by side."""
    apart: dict[tuple[str, str], list[Key]] = defaultdict(list)
    for lane, key in owed:
        apart[lane, key.partition if lane in (Lane.WEBHOOKS, Lane.SENDS) else ""].append(key)
    return [partial(_work, gate.within(), lane, keys) for (lane, _), keys in apart.items()]


def _work(gate: Gate, lane: str, keys: Sequence[Key]) -> None:
    with surviving(lane):
        match lane:
            case Lane.SENDS:
                follow(gate, keys[0].partition)
            case Lane.RECOVERIES:
                recover_sends(gate)
            case Lane.BATCHES:
                for batch in peek_readable(gate.begin(), (Ref(Batch, key) for key in keys)):
                    work_on(gate, batch.id)
                # Those that were woken while this worker had the turn.
                work_on_batches(gate)
            case Lane.MIGRATION:
                migrate(gate)
            case _:
                items = peek_readable(gate.begin(), (Ref(OutboxItem, key) for key in keys))
                for some in chunks(items, MAX_CHANGES):
                    CHANNELS[Lane(lane)](gate, some)


def work_on_batches(gate: Gate) -> None:
    for batch in owed(gate, Batch, Lane.BATCHES.due_by(gate.now())):
        with surviving(batch.id):
            work_on(gate, batch.id)
