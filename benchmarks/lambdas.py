"""The model, with the three Lambdas: commits wake workers, and the sweeper runs once a minute."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from random import Random
from types import SimpleNamespace
from typing import Any

from benchmarks.model import STRIPE_SECONDS, Model
from benchmarks.rig import OPERATOR, InstantStripe
from chalicelib.adapters.wakes import GATHER_SECONDS
from chalicelib.adapters.worker_lambda import MOST_HOPS
from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.domain.text import HOUR, MINUTE
from chalicelib.gate.core.context import Gate, one_by_one
from chalicelib.gate.core.ports import Change, Mail, PendingWork, WebhookCall
from chalicelib.gate.core.state import Settings
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.reviewers import add_reviewer
from chalicelib.gate.operate.sweep import tracks
from chalicelib.gate.operate.worker import jobs

SES_SECONDS = 0.1
WEBHOOK_SECONDS = 0.1
# Asking Lambda for an asynchronous invocation, and then the wait until a warm worker has it.
INVOKE_SECONDS, QUEUED_SECONDS = 0.03, 0.2

_POLL_SECONDS = 0.002


class _Stripe(InstantStripe):
    # Of every charge, if they are set.
    customer = ""
    refunded_by_hand = 0

    def send(self, call: StripeCall, **options: object) -> StripeReply:
        # No send that got no answer had an effect, so each must be made again.
        if (call.method, call.path) == ("GET", "/v1/refunds"):
            return StripeReply(200, {"data": []})
        reply = super().send(call, **options)
        if (charge := reply.body)["object"] == "charge":
            charge["customer"]["id"] = self.customer or charge["customer"]["id"]
            made = {"id": "re_1", "charge": charge["id"], "created": charge["created"]}
            if self.refunded_by_hand:
                charge["refunds"]["data"] = [made | {"amount": self.refunded_by_hand}]
        return reply


class Lambdas(Model):
    def __init__(self) -> None:
        super().__init__()
        self.instant = _Stripe(self.now)
        self.ses_seconds = SES_SECONDS
        self.stripe_down_until = 0.0
        self.commits: list[Sequence[Change]] = []
        self.stripe_calls: list[float] = []
        self.mailed: list[float] = []
        self.posted: list[tuple[float, bytes]] = []
        self.gate, self.key = self.new_gate(
            random=Random(0),
            mailer=SimpleNamespace(send=self._mail),
            webhooks=SimpleNamespace(post=self._post),
            side_by_side=self.side_by_side,
        )
        settings = Settings("gate@example.com", "https://gate.example")
        admin.configure(self.at_once, settings, OPERATOR)
        self.reviewer = add_reviewer(self.at_once, "reviewer@example.com", OPERATOR)

    @property
    def at_once(self) -> Gate:
        """For setting the scene: it takes no time, and owes nobody an event."""
        return replace(
            self.gate,
            store=self.rows,
            stripe=self.instant,
            publishes=False,
            side_by_side=one_by_one,
        )

    @contextmanager
    def invocation(self, hops: int = 0) -> Iterator[Gate]:
        """As `Wakes` does, it wakes a worker each second and when it ends."""
        gathered: dict[PendingWork, None] = {}

        def send() -> None:
            if gathered and hops < MOST_HOPS:
                work = partial(self._work, [*gathered], hops + 1)
                self.scheduler.spawn(work, after=INVOKE_SECONDS + QUEUED_SECONDS)
            gathered.clear()

        def wake(owed: Sequence[PendingWork]) -> None:
            if not gathered:
                self.scheduler.spawn(send, after=GATHER_SECONDS)
            gathered.update(dict.fromkeys(owed))

        yield replace(self.gate, workers=SimpleNamespace(wake=wake)).within()
        pause = INVOKE_SECONDS if gathered else 0
        send()
        self.wait(pause)

    def run(self, story: Callable[[], object]) -> None:
        """Until it has ended, and every worker too."""
        self.wait(0)
        self.scheduler.spawn(story)
        self.scheduler.run()

    def sweep(self) -> None:
        with self.invocation() as gate:
            self.side_by_side(tracks(gate))

    def sweep_until(self, done: Callable[[], bool]) -> float:
        """How long that took. The first sweep is a whole minute away."""
        began = self.now()
        for second in range(1, 2 * HOUR):
            self.scheduler.wait(1)
            if done():
                break
            if second % MINUTE == 0:
                self.scheduler.spawn(self.sweep)
        return self.now() - began

    def side_by_side(self, parts: Sequence[Callable[[], None]]) -> None:
        ended = []
        for part in parts:
            self.scheduler.spawn(lambda part=part: ended.append(part()))
        while len(ended) < len(parts):
            self.wait(_POLL_SECONDS)

    def busiest_second(self) -> int:
        """The most calls that Stripe got within any one second."""
        times = sorted(self.stripe_calls)
        return max(bisect_left(times, at + 1) - number for number, at in enumerate(times))

    def commit(self, changes: Sequence[Change]) -> bool:
        self.commits.append(changes)
        return super().commit(changes)

    def send(self, call: StripeCall, **options: Any) -> StripeReply | None:
        self.wait(0)
        self.stripe_calls.append(self.now())
        if self.now() < self.stripe_down_until:
            self.wait(STRIPE_SECONDS)
            return None
        return super().send(call, **options)

    def _work(self, owed: Sequence[PendingWork], hops: int) -> None:
        with self.invocation(hops) as gate:
            self.side_by_side(jobs(gate, owed))

    def _mail(self, _: Mail) -> None:
        self.wait(self.ses_seconds)
        self.mailed.append(self.now())

    def _post(self, calls: Sequence[WebhookCall], **_: object) -> Sequence[str]:
        self.wait(WEBHOOK_SECONDS)
        self.posted += [(self.now(), call.body) for call in calls]
        return [""] * len(calls)
