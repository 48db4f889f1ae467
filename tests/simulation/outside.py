"""One invocation's view of the outside: every call takes time, and any may go wrong."""

import json
import math
from enum import StrEnum

from chalicelib.domain.stripe.objects import StripeReply
from chalicelib.domain.text import DAY, HOUR
from chalicelib.gate.core.ports import RawReply, UnavailableError
from chalicelib.sandbox.stripe.api import Call, Fault
from chalicelib.sandbox.stripe.routes import parse, route
from chalicelib.sandbox.stripe.shapes import RefusalError
from tests.support.faults import CrashError


class Mishap(StrEnum):
    CRASH = "a crash"
    OVERSLEEP = "a worker that wakes after its lease"
    SKEW = "a skewed clock"
    THROTTLE = "throttling"
    TORN_READ = "a read that is no snapshot"
    STALE_INDEX = "a stale index"
    CONFLICT = "a TransactionConflict"
    COMMIT_REPLY_LOST = "a commit whose reply is lost"
    COMMIT_LATE = "a commit that lands after its timeout"
    SEND_LOST = "a send that is lost"
    SEND_REPLY_LOST = "a send whose reply is lost"
    SEND_LATE = "a send that arrives after its timeout"
    SEND_STALLS = "a send that outlasts its timeout"
    ERROR_WITH_EFFECT = "a cached 500 with an effect"
    ERROR_WITHOUT_EFFECT = "a cached 500 without an effect"
    ERROR_THEN_EFFECT = "a cached 500 whose effect comes later"
    RATE_LIMIT = "a 429"
    BAD_KEY = "a 401"
    KEY_OUTAGE = "minutes or hours in which Stripe refuses the gate's key"
    READ_LOST = "a read from Stripe that is lost"
    BLINDNESS = "days without reads, in which Stripe forgets a key"
    NOTICE_LOST = "mail or a push that fails"
    ENDPOINT_FAILS = "an agent's webhook that fails"
    EVENT_TWICE = "a webhook that comes twice"


SEND_FAULTS = {
    Mishap.SEND_LOST: Fault.LOSE,
    Mishap.SEND_LATE: Fault.LOSE,
    Mishap.SEND_REPLY_LOST: Fault.DROP,
    Mishap.SEND_STALLS: Fault.STALL,
    Mishap.ERROR_WITH_EFFECT: Fault.FAIL,
    Mishap.ERROR_WITHOUT_EFFECT: Fault.FAIL_EARLY,
    Mishap.ERROR_THEN_EFFECT: Fault.FAIL_EARLY,
    Mishap.RATE_LIMIT: Fault.RATE_LIMIT,
    Mishap.BAD_KEY: Fault.BAD_KEY,
}


class Outside:
    """The gate's store, Stripe, mailer, topic and clock, all in one."""

    def __init__(self, run):
        self._run = run
        self._wait = run.scheduler.wait
        self._strikes = run.strikes
        self._skew = run.random.uniform(-20, 20) if run.strikes(Mishap.SKEW) else 0
        self.worker = run.witness.new_worker()
        self._crashed = False

    def now(self):
        return self._run.scheduler.now + self._skew

    def sleep(self, seconds):
        self._run.witness.saw_sleep(self.worker)
        self._wait(seconds)

    def side_by_side(self, parts):
        """Threads of one process, so a crash ends them all."""
        self._run.scheduler.side_by_side(parts)
        if self._crashed:
            raise CrashError

    def read(self, keys):
        self._reach_table()
        self._run.witness.saw_read(self.worker)
        store = self._run.store
        if len(keys) > 1 and self._strikes(Mishap.TORN_READ):
            keys = self._run.random.sample(keys, len(keys))
            first = store.read(keys[: len(keys) // 2])
            self._wait(self._run.random.uniform(0, 0.3))
            return first | store.read(keys[len(keys) // 2 :])
        return store.read(keys)

    def list(self, listing):
        self._reach_table()
        stale = listing.index and self._strikes(Mishap.STALE_INDEX)
        return self._run.store.list(listing, self._run.random.uniform(0, 120) if stale else 0)

    def commit(self, changes):
        self._reach_table()
        if self._strikes(Mishap.CONFLICT):
            return False
        if self._strikes(Mishap.COMMIT_LATE):
            self._later(lambda: self._land(changes), within=0.2)
            raise UnavailableError("The commit timed out.")
        committed = self._land(changes)
        self.travel()
        if self._strikes(Mishap.COMMIT_REPLY_LOST):
            raise UnavailableError("The commit's reply was lost.")
        return committed

    def send(self, call, *, timeout_seconds, idempotency_key=None):
        self.travel()
        wire = Call(call.method, call.path, call.params, idempotency_key, _on(call.account))
        if not wire.is_write:
            answer = self._read_stripe(wire)
        else:
            self._run.witness.saw_send(self.worker, wire)
            answer = self._write_stripe(wire, made=[])
        return _parsed(answer) if self._comes_back(answer, timeout_seconds) else None

    def relay(self, call, *, timeout_seconds):
        self.travel()
        key = call.headers.get("Idempotency-Key")
        account = call.headers.get("Stripe-Context")
        wire = Call(call.method, call.target, call.body.decode(), key, _on(account))
        answer = self._write_stripe(wire, made=self._run.witness.saw_relay(self.worker, wire))
        if not self._comes_back(answer, timeout_seconds):
            return None
        return RawReply(answer.status, answer.headers, answer.body.encode(), _parsed(answer))

    def signed_webhook(self, _payload, _signature_header):
        return True

    def mail(self, mail):
        self._tell(self._run.witness.saw_mail, mail)

    def publish(self, pushes):
        self._tell(self._run.witness.saw_pushes, pushes)
        return [True] * len(pushes)

    def _land(self, changes):
        committed = self._run.store.commit(changes)
        if committed:
            self._run.witness.saw_commit(self.worker, changes)
        return committed

    def _comes_back(self, answer, timeout_seconds):
        random = self._run.random
        hangs = answer is None and random.random() < 0.5
        takes = math.inf if hangs else random.uniform(0.05, self._run.stripe_latency)
        self._wait(min(takes, timeout_seconds))
        self.travel()
        return answer is not None and takes <= timeout_seconds

    def _read_stripe(self, call):
        run = self._run
        down = run.reads_until < run.scheduler.now < run.down_until
        if down or run.scheduler.now < run.blind_until or self._strikes(Mishap.READ_LOST):
            return None
        return run.stripe.answer(call)

    def _write_stripe(self, call, made):
        """The ids of the payments that come of it, now or later, are added to `made`."""
        run = self._run
        if run.scheduler.now < run.down_until:
            return None
        if self._strikes(Mishap.KEY_OUTAGE):
            # A key that was rolled gets a 401 for everything. One that lost a permission can read.
            run.stripe.refuse_key(*run.random.choice([(401, ""), (403, "POST")]))
            self._later(run.stripe.accept_key, within=run.random.choice([120, 900, 6 * HOUR]))
        shuffled = run.random.sample([*SEND_FAULTS], len(SEND_FAULTS))
        mishap = next(filter(self._strikes, shuffled), None)
        answer = self._noting(made, run.stripe.answer, call, SEND_FAULTS.get(mishap))
        taken = answer and answer.status not in (401, 403, 409)
        ran = taken and "Idempotent-Replayed" not in answer.headers
        if mishap and self._strikes(Mishap.BLINDNESS):
            run.blind_until = run.scheduler.now + 4 * DAY
        if mishap is Mishap.SEND_LATE:
            self._later(lambda: self._noting(made, run.stripe.answer, call), within=120)
        if mishap is Mishap.ERROR_THEN_EFFECT and ran:
            self._later(lambda: self._noting(made, self._complete, call), within=400)
        if mishap is Mishap.SEND_STALLS and ran:
            self._later(lambda: run.stripe.release(call), within=90)
            return None
        return answer

    def _noting(self, made, act, call, *arguments):
        objects = self._run.books.objects
        before = len(objects)
        with self._run.witness.stripe_acting_on(call):
            answer = act(call, *arguments)
        # A payment makes its charge too, and that comes second.
        made += list(objects)[before : before + 1]
        return answer

    def _complete(self, call):
        try:
            route(
                self._run.stripe.books.acting_as(call.account),
                call.method,
                call.path,
                parse(call.params),
            )
        except RefusalError:
            return

    def _tell(self, saw, message):
        self.travel()
        if not self._strikes(Mishap.NOTICE_LOST):
            saw(message)
            self.travel()
            if not self._strikes(Mishap.NOTICE_LOST):
                return
        raise UnavailableError("The service could not be reached.")

    def _later(self, work, within):
        self._run.scheduler.spawn(work, after=self._run.random.uniform(0, within))

    def _reach_table(self):
        self.travel()
        if self._strikes(Mishap.THROTTLE):
            raise UnavailableError("The table is throttling.")

    def travel(self):
        random = self._run.random
        asleep = self._strikes(Mishap.OVERSLEEP)
        self._wait(random.uniform(41, 150) if asleep else self._run.latency * random.random())
        if self._crashed or self._strikes(Mishap.CRASH):
            self._crashed = True
            raise CrashError


def _on(account):
    """Stripe resolves an organisation's path to the account at its end."""
    return {"stripe-account": account.rpartition("/")[2]} if account else {}


def _parsed(answer):
    replayed = "Idempotent-Replayed" in answer.headers
    return StripeReply(answer.status, json.loads(answer.body), replayed)
