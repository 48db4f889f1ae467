"""Threads in place of the worker's and the sweeper's Lambdas."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from chalicelib.adapters.wakes import Wakes, side_by_side
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import PendingWork
from chalicelib.gate.operate.sweep import tracks
from chalicelib.gate.operate.worker import jobs

_PATIENCE_SECONDS = 2


class WorkerThreads:
    def __init__(self, gate: Callable[[], Gate], sweep_every_seconds: float) -> None:
        self._gate = gate
        self._running: set[threading.Thread] = set()
        self._lock, self._stopped = threading.Lock(), threading.Event()
        threading.Thread(target=self._sweep, args=(sweep_every_seconds,), daemon=True).start()

    @contextmanager
    def invocation(self) -> Iterator[Gate]:
        """A gate whose commits wake a worker."""
        with Wakes(self._wake) as wakes:
            yield replace(self._gate(), workers=wakes, side_by_side=side_by_side)

    def close(self) -> None:
        self._stopped.set()
        self.wait()

    def wait(self) -> None:
        """For the workers that are running, but not for long: a webhook may hang."""
        until = time.monotonic() + _PATIENCE_SECONDS
        for thread in self._running.copy():
            thread.join(max(until - time.monotonic(), 0))

    def _wake(self, owed: Sequence[PendingWork]) -> None:
        self._start(lambda gate: jobs(gate, owed))

    def _sweep(self, every_seconds: float) -> None:
        """A sweep waits for the last to end, but not for a part of it that hangs."""
        while not self._stopped.wait(every_seconds):
            self._start(tracks).join(_PATIENCE_SECONDS)

    def _start(self, parts: Callable[[Gate], list[Callable[[], None]]]) -> threading.Thread:
        def run() -> None:
            if not self._stopped.is_set():
                with self.invocation() as gate:
                    side_by_side(parts(gate))
            with self._lock:
                self._running.discard(thread)

        thread = threading.Thread(target=run, daemon=True)
        with self._lock:
            thread.start()
            self._running.add(thread)
        return thread
