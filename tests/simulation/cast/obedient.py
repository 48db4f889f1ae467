"""An agent with one payment to make, which does what the text of each reply says, for weeks.

Its one vice is that it may answer silence with a new key. Like a model that is woken for each
step, it goes by the latest reply alone.
"""

import re
from enum import Enum, auto
from functools import partial

from chalicelib.domain.text import DAY, HOUR
from tests.simulation.cast import calls, staff
from tests.simulation.cast.agents import new_errand


class Advice(Enum):
    STOP = auto()
    WAIT = auto()
    WITHDRAW = auto()
    REPEAT = auto()
    ASK_AGAIN = auto()
    ASK_AGAIN_IF_NEEDED = auto()
    PAY = auto()
    REPORT = auto()


# As the routes put each, or as MCP's tools do.
NAMES_A_REQUEST = r"(?:GET /v1/gate/requests/|get_request with id )(gr_\w+)"
NEW_KEY = r"new (Idempotency-Key|idempotency_key)"

# The first phrase that a reply contains is the one that is obeyed.
PHRASES = {
    r"It is done|Stripe has it|in place of what you asked for": Advice.STOP,
    r"did not reach the customer, and people have been told": Advice.STOP,
    r"Report its outcome": Advice.REPORT,
    r"make this payment now": Advice.PAY,
    r"withdraw this one": Advice.WITHDRAW,
    NAMES_A_REQUEST: Advice.WAIT,
    r"Repeat (it|this|the) |(outcome,|then) repeat it": Advice.REPEAT,
    rf"\bIf [^.]*{NEW_KEY}": Advice.ASK_AGAIN_IF_NEEDED,
    r"If this was meant as the same payment": Advice.ASK_AGAIN_IF_NEEDED,
    NEW_KEY: Advice.ASK_AGAIN,
    r"ask a person|Do not make it|Read it at Stripe": Advice.STOP,
}
NAMES_A_PAYMENT = "went through"
REPEAT_BEFORE_REPORTING = "repeated under its key"
REPEAT_BEFORE_PAYING = "under its key first"

# Short of the 30 days that the gate remembers.
PATIENCE_SECONDS = 25 * DAY
MAX_CALLS = 12
SOON = [1, 5, 45, 200]
DAYS = [DAY + HOUR, 3 * DAY + HOUR, 8 * DAY]
ENDED_UNPAID = ("expired", "canceled", "rejected", "denied")
MEANWHILE = {staff.sweeper: 0.6, staff.reviewer: 0.25, staff.resolution: 0.15, staff.freeze: 0.05}


def obedient(run):
    Errand(run, stubborn=False).see_through()


def stubborn(run):
    """Days after any ending without a payment, it asks again, whatever it was told."""
    Errand(run, stubborn=True).see_through()


class Errand:
    def __init__(self, run, *, stubborn):
        self._run, self._random, self._stubborn = run, run.random, stubborn
        self._name, self._errand = run.random.choice(run.agents), new_errand(run)
        self._intent = run.new_key()
        self._take_a_new_key()
        self._until = run.scheduler.now + PATIENCE_SECONDS
        self._own, self._paid = set(), {}
        # The gate cannot know of a retry that it never recorded, so that one is not left for days.
        self._unrecorded_retry = False

    def see_through(self):
        call = self._ask
        for number in range(MAX_CALLS):
            answer = call()
            # The trouble starts with a lost reply, so the first is lost more often than not.
            if self._random.random() < (0.1 if number else 0.7):
                answer = None
            call = self._after(answer, call) if answer else self._after_silence(call)
            if call is None or self._run.scheduler.now > self._until:
                return

    def _ask(self):
        answer = calls.ask(self._run, self._name, self._errand, self._key, self._intent)
        if answer and (request := _request_in(answer)):
            self._own.add(request["id"])
        return answer

    def _follow_up(self, call, *about):
        return partial(call, self._run, self._name, *about)

    def _after_silence(self, call):
        # Days after a key was first sent, a new one is a new payment as far as any gate can tell.
        soon = self._run.scheduler.now < self._key_taken_at + HOUR
        if call == self._ask and soon and self._random.random() < 0.8:
            self._take_a_new_key()
            self._unrecorded_retry = True
        self._pause(SOON)
        return call

    def _after(self, answer, call):
        """Pauses, and returns the next call to make, if there is one."""
        request, text = _request_in(answer), _text_of(answer)
        if answer.status == 200 and not request:
            return None  # Stripe's own object.
        if request:
            self._unrecorded_retry = False
        if self._stubborn and request.get("status") in ENDED_UNPAID:
            return self._ask_again(DAYS)
        advice = next((a for phrase, a in PHRASES.items() if re.search(phrase, text)), None)
        if advice is None:
            self._run.witness.saw_puzzle(text)
        if advice in (Advice.PAY, Advice.REPORT):
            return self._pay_or_report(advice, request, text, call)
        return self._obey(advice, request, text, call)

    def _obey(self, advice, request, text, call):
        match advice:
            # It may not know that this was a retry, and then goes by "If both are meant, wait."
            case Advice.WITHDRAW if self._random.random() < 0.5:
                self._pause(SOON)
                return self._follow_up(calls.withdraw, request["id"])
            case Advice.WITHDRAW | Advice.WAIT:
                self._pause(SOON + DAYS)
                named = re.search(NAMES_A_REQUEST, text)[1]
                repeat = "repeat this call" in text and call == self._ask
                return self._random.choice(
                    [self._follow_up(calls.look_up, named)] + [call] * repeat
                )
            case Advice.REPEAT:
                self._pause(SOON if self._unrecorded_retry else SOON + DAYS)
                return self._ask if request else call
            case Advice.ASK_AGAIN_IF_NEEDED if NAMES_A_PAYMENT in text:
                return None
            case Advice.ASK_AGAIN | Advice.ASK_AGAIN_IF_NEEDED:
                return self._ask_again(SOON + DAYS)
        return None

    def _pay_or_report(self, advice, request, text, call):
        name = request["id"]
        if name not in self._own and not self._asked_for(name):
            return None  # Another errand's, under the same agent's name.
        if advice is Advice.PAY and name not in self._paid:
            if REPEAT_BEFORE_PAYING in text and call != self._ask:
                return self._ask
            self._paid[name] = calls.pay(self._run, request)
            self._pause(SOON)
        # Errands that joined one hold share it, and only the gate can say whose it is to report.
        if name not in self._paid and REPEAT_BEFORE_REPORTING in text and call != self._ask:
            return self._ask
        return self._follow_up(calls.report, name, self._paid.get(name))

    def _asked_for(self, name):
        """A request whose reply was lost is known by what it is for."""
        evidence = self._run.witness.evidence
        writer = next(c.worker for c in evidence.commits if (name, "request") in c.rows)
        return evidence.asks[writer].intent == self._intent

    def _ask_again(self, pauses):
        self._pause(pauses)
        self._take_a_new_key()
        return self._ask

    def _take_a_new_key(self):
        self._key, self._key_taken_at = self._run.new_key(), self._run.scheduler.now

    def _pause(self, choices):
        seconds = self._random.choice(choices)
        for part, chance in MEANWHILE.items():
            if self._random.random() < chance:
                self._run.enter(part, seconds * self._random.choice([0.001, 0.5, 0.999]))
        self._run.scheduler.wait(seconds)


def _request_in(answer):
    shown = answer.body.get("error", {}).get("gate_request") or answer.body
    return shown if shown.get("object") == "gate_request" else {}


def _text_of(answer):
    message = answer.body.get("error", {}).get("message", "")
    return f"{message} {_request_in(answer).get('next_step', '')}"
