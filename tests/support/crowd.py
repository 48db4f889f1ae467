"""Hundreds of requests at a time, which the AWS emulator would take minutes over."""

from dataclasses import replace
from threading import Lock

from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.identity.reviewers import Method
from chalicelib.gate.core import records
from chalicelib.gate.operate.reviewers import find_reviewer
from chalicelib.gate.pay.callers import authenticate
from chalicelib.gate.pay.submit import Ask, submit
from chalicelib.gate.review.batches import start_batch
from chalicelib.gate.review.decide import DecisionForm
from chalicelib.gate.review.listing import rehearse
from chalicelib.sandbox.dev import furnish
from chalicelib.sandbox.furnishing import REVIEWER
from chalicelib.sandbox.inbox import Inbox
from tests.simulation.memory import MemoryStore
from tests.support.world import PUBLIC_URL, RecordingTopic


class _SharedStore(MemoryStore):
    """One that threads may race on."""

    _lock = Lock()

    def read(self, keys):
        with self._lock:
            return super().read(keys)

    def list(self, listing):
        with self._lock:
            return super().list(listing)

    def commit(self, changes):
        with self._lock:
            return super().commit(changes)


class _Accepting:
    def send(self, mail):
        pass

    def publish(self, pushes):
        return [True] * len(pushes)


def in_memory(world):
    """The same world, with a new and empty table, mailer and topic that cost next to nothing."""
    world.inbox, world.topic = Inbox(_Accepting()), RecordingTopic(_Accepting())
    world.change_gate(store=_SharedStore(), mailer=world.inbox, topic=world.topic)
    furnish(world.gate, world.key, PUBLIC_URL)
    return world


def refund_many(world, count, amount=30000, *, every=0.01, key=None, note=""):
    """One refund each, for different customers. Returns the requests' ids."""
    caller, made = authenticate(world.gate, key or world.key), []
    for _ in range(count):
        charge = world.new_charge(customer=world.books.add_customer()["id"])
        refund = Refund(charge=charge, amount=amount)
        made.append(submit(world.gate.within(), caller, Ask(refund, note)).request.id)
        world.work()
        world.clock.advance(every)
    return made


def list_of(world, held, choice):
    """A list that is stored, and that nobody has begun. Returns its id."""
    holds = world.gate.begin().peek_all(map(records.request, held))
    items = [each.item for each in rehearse(world.gate, holds)]
    reviewer, batch = find_reviewer(world.gate, REVIEWER), world.gate.new_id("gb")
    form = DecisionForm(reviewer=reviewer, method=Method.EMAIL, choice=choice, seen="")
    start_batch(world.gate, batch, items, form)
    return batch


def damage(world, key):
    rows = world.gate.store.rows
    rows[key] = replace(rows[key], body="{")
