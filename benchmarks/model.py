"""DynamoDB, Stripe and SNS as delays on a simulated clock. The gate's own code is the real one."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from benchmarks.rig import InstantStripe, new_gate
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Change, Key, Listing, Page, Push, Row
from tests.simulation.memory import MemoryStore
from tests.simulation.scheduler import Scheduler

READ_SECONDS, READ_ROW_SECONDS = 0.005, 0.0002
TRANSACTION_SECONDS = 0.020
# A transaction of more than ten rows takes longer.
LARGE_ROW_SECONDS = 0.0005
STRIPE_SECONDS = 0.5
SNS_SECONDS = 0.03


class Model:
    """With `charge_cpu`, the time that the gate spends computing passes on the clock too."""

    def __init__(self) -> None:
        self.scheduler = Scheduler(time.time())
        self.rows = MemoryStore(self.now)
        self.instant = InstantStripe(self.now)
        self.trips: Counter[str] = Counter()
        self.conflicts = self.sends = 0
        self.charge_cpu = False
        self._cpu = time.thread_time()
        self._locked: set[Key] = set()

    def new_gate(self, **parts: Any) -> tuple[Gate, str]:
        clock = SimpleNamespace(now=self.now, sleep=self.wait)
        return new_gate(self, clock=clock, stripe=self, topic=self, **parts)

    def now(self) -> float:
        return self.scheduler.now

    def wait(self, seconds: float) -> None:
        spent = time.thread_time() - self._cpu
        self.scheduler.wait(seconds + spent * self.charge_cpu)
        self._cpu = time.thread_time()

    def read(self, keys: Sequence[Key]) -> Mapping[Key, Row]:
        self.trips["read"] += 1
        half = (READ_SECONDS * math.ceil(len(keys) / 100) + READ_ROW_SECONDS * len(keys)) / 2
        self.wait(half)
        rows = self.rows.read(keys)
        self.wait(half)
        return rows

    def list(self, listing: Listing) -> Page:
        self.trips["list"] += 1
        self.wait(READ_SECONDS)
        page = self.rows.list(listing)
        # Sorting a dictionary is the model's cost, not DynamoDB's.
        self._cpu = time.thread_time()
        self.wait(READ_ROW_SECONDS * len(page.rows or page.entries))
        if listing.index and page.rows:
            self.read([row.key for row in page.rows])
        return page

    def commit(self, changes: Sequence[Change]) -> bool:
        """A transaction holds every row that it writes or checks, and a second one conflicts."""
        self.trips["commit"] += 1
        keys = {change.key for change in changes}
        seconds = TRANSACTION_SECONDS + LARGE_ROW_SECONDS * max(len(keys) - 10, 0)
        stale = any(
            getattr(self.rows.rows.get(change.key), "version", None) != change.expected_version
            for change in changes
        )
        if stale or keys & self._locked:
            self.conflicts += 1
            self.wait(seconds)
            return False
        self._locked |= keys
        self.wait(seconds)
        self._locked -= keys
        return self.rows.commit(changes)

    def send(self, call: Any, **options: object) -> Any:
        self.sends += 1
        self.wait(STRIPE_SECONDS)
        return self.instant.send(call, **options)

    def publish(self, pushes: Sequence[Push]) -> Sequence[bool]:
        """Ten to a call, and the adapter makes the calls side by side."""
        self.wait(SNS_SECONDS)
        return [True] * len(pushes)
