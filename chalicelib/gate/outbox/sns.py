"""The SNS channel: requests' events, alerts, and the log's checkpoints."""

from collections.abc import Sequence
from functools import partial

from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import OutboxItem
from chalicelib.gate.core.pending_work import chunks
from chalicelib.gate.core.ports import MAX_CHANGES, Push
from chalicelib.gate.outbox.dispatcher import Remaining, dispatch
from chalicelib.gate.outbox.throttle import count_denials


def publish(gate: Gate, items: Sequence[OutboxItem]) -> None:
    gate.results_of([partial(dispatch, gate, _send, some) for some in chunks(items, MAX_CHANGES)])


def _send(gate: Gate, items: Sequence[OutboxItem]) -> list[Remaining | None]:
    pushes = [item.content for item in items if isinstance(item.content, Push)]
    count_denials(gate, items)
    accepted = gate.topic.publish(pushes)
    return [None if gone else Remaining(push) for push, gone in zip(pushes, accepted, strict=True)]
