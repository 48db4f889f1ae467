"""A send that its caller had no time for. A worker recovers it, sooner than the sweeper would."""

from contextlib import suppress

from chalicelib.domain.requests.request import Request
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import PendingWork, UnavailableError
from chalicelib.gate.core.records import WorkQueue
from chalicelib.gate.pay.lookups import wait_for
from chalicelib.gate.pay.recover import recover

# They come after about 1, 3 and 7 seconds. A Stripe that is slower still is left to the sweeper.
_RECOVERIES = 3


def hand_over(gate: Gate, request: Request) -> Request:
    """Leave an unfinished send to a worker, and wait for it as long as the caller can."""
    if not (gate.reply_seconds and _lacked_only_time(request)):
        return request
    gate.workers.wake([PendingWork(WorkQueue.SENDS, records.request(request.id).key)])
    # It is on record and may succeed, so an outage now must not be told as "nothing moved".
    with suppress(UnavailableError):
        return wait_for(gate, request.id, lambda status: not status.in_flight)
    return request


def follow(gate: Gate, request_id: str) -> None:
    for _ in range(_RECOVERIES):
        request = gate.begin().require(records.request(request_id))
        pause = max((request.sender.due_at or 0) - gate.clock.now(), 0)
        enough_time = gate.time_left() - pause >= gate.timing.stripe_timeout_seconds
        if not (enough_time and _lacked_only_time(request)):
            return
        gate.clock.sleep(pause)
        recover(gate, request_id)


def _lacked_only_time(request: Request) -> bool:
    return request.status.in_flight and not request.delay
