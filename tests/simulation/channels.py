"""Woken workers, Slack and agents' webhooks, as one invocation meets them."""

import json
import re
from functools import partial
from itertools import count
from typing import NamedTuple

from chalicelib.gate.core.slack_port import Place, SlackError, SlackUser
from chalicelib.gate.operate.worker import jobs
from tests.simulation.outside import Mishap

# Far more than any history needs, unless workers wake each other for ever.
_MOST_WAKES = 2000


class Shown(NamedTuple):
    """A message as it was written, and how many commits there had been by then."""

    place: Place
    text: str
    buttons: dict
    after: int


class Connection:
    """What the invocations of one history share."""

    def __init__(self):
        self.timestamps = count()
        self.shown, self.emails = [], {}

    def ports(self, run, outside):
        slack, webhooks = Slack(run, outside), Webhooks(run, outside)
        return {"slack": slack, "webhooks": webhooks}


class Workers:
    def __init__(self, run):
        self._run = run

    def wake(self, owed):
        run = self._run
        assert next(run.wakes) < _MOST_WAKES, "workers wake each other for ever"
        if not run.strikes(Mishap.NOTICE_LOST):
            run.scheduler.spawn(partial(self._work, owed), after=run.random.uniform(0, 1))
        if run.strikes(Mishap.EVENT_TWICE):
            run.scheduler.spawn(partial(self._work, owed), after=run.random.uniform(0, 300))

    def _work(self, owed):
        gate = self._run.invoke()[0]
        gate.side_by_side(jobs(gate, owed))


class Webhooks:
    def __init__(self, run, outside):
        self._run, self._outside = run, outside

    def post(self, calls, *, timeout_seconds):
        """They arrive in any order, and one that arrives may still seem to have failed."""
        run, problems = self._run, dict.fromkeys(calls, "")
        self._outside.travel()
        for call in run.random.sample(calls, len(calls)):
            if run.strikes(Mishap.ENDPOINT_FAILS):
                problems[call] = "did not answer"
            if not problems[call] or run.random.random() < 0.3:
                run.witness.saw_delivery(call)
        self._outside.sleep(timeout_seconds if any(problems.values()) else 0.1)
        self._outside.travel()
        return [problems[call] for call in calls]


class Slack:
    def __init__(self, run, outside):
        self._run, self._sleep, self._shared = run, outside.sleep, run.connection

    def channel(self):
        return "C0"

    def post(self, message):
        place = Place(self.channel(), str(next(self._shared.timestamps)))
        self.update(place, message)
        return place

    def update(self, place, message):
        self._travel()
        evidence, text = self._run.witness.evidence, json.dumps(message.blocks)
        buttons = dict(re.findall(r'"action_id": "(\w+)", "value": "(.*?)"', text))
        self._shared.shown.append(Shown(place, text, buttons, len(evidence.commits)))
        evidence.pushes.append(text)
        self._travel()

    def whisper(self, _channel, user, message):
        self._travel()
        self._run.witness.saw_whisper(user, message.text)

    def user(self, user_id):
        self._travel()
        flags = dict.fromkeys(["guest", "bot", "deactivated"], False)
        email = self._shared.emails[user_id]
        return SlackUser(email=email, of_this_workspace=True, email_confirmed=True, **flags)

    def _travel(self):
        self._sleep(self._run.random.uniform(0, 0.3))
        if self._run.strikes(Mishap.NOTICE_LOST):
            raise SlackError
