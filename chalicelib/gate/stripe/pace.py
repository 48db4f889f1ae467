"""Keeping a backlog's calls well inside Stripe's rate limit, which the team's other code shares."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.pending_work import peek_readable
from chalicelib.gate.core.ports import Clock
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.state import Turn
from chalicelib.gate.core.transaction import Transaction

# Stripe allows 25 calls a second in test mode, and as many to one endpoint in live mode.
LIST_CALLS_A_SECOND = 12
RECOVERY_CALLS_A_SECOND = 10

# Over a second, since a send leaves a little after its wait has ended.
_WINDOW_SECONDS = 1.05

# How much longer than the last a wave is expected to take at most.
_SLOWER = 1.5


class Pace:
    def __init__(self, clock: Clock, calls_a_second: int) -> None:
        self._clock = clock
        self._calls = deque([-math.inf] * calls_a_second, maxlen=calls_a_second)
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Until one more call may be made."""
        with self._lock:
            now = self._clock.now()
            at = max(now, self._calls[0] + _WINDOW_SECONDS)
            self._calls.append(at)
        if at > now:
            self._clock.sleep(at - now)

    def rest(self) -> None:
        """After a busy turn, until the next worker may begin at full pace."""
        if self._calls[0] > -math.inf:
            self._clock.sleep(max(self._calls[-1] + _WINDOW_SECONDS - self._clock.now(), 0))


def while_a_wave_fits(gate: Gate, least_seconds: float) -> Iterator[None]:
    """A send that the deadline cuts short is an unknown outcome, so a slow Stripe needs more."""
    needed = gate.timing.stripe_timeout_seconds
    while gate.time_left() >= max(needed, least_seconds):
        began = gate.clock.now()
        yield
        needed = _SLOWER * (gate.clock.now() - began)


@contextmanager
def paced_turn(gate: Gate, ref: Ref[Turn], calls_a_second: int) -> Iterator[Gate | None]:
    """A gate that keeps this pace, or None if another worker has the turn.

    Only the pace rests on a turn. If its worker fails or dies, it lapses.
    """
    lasts = max(gate.timing.lease_seconds, math.ceil(gate.timing.budget_seconds))
    turn, pace = Turn(gate.nonce(), gate.now() + lasts), Pace(gate.clock, calls_a_second)

    def take(tx: Transaction) -> bool:
        if all(taken.until <= gate.now() for taken in peek_readable(tx, [ref])):
            tx.put(ref, turn)
        return tx.peek(ref) == turn

    def end(tx: Transaction) -> None:
        if tx.get(ref) == turn:
            tx.put(ref, None)

    if not gate.transact(take):
        yield None
        return
    yield replace(gate, pace=pace.wait)
    pace.rest()
    gate.with_at_least(1).transact(end)
