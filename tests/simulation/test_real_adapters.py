"""On the real adapters: each outside call of each flow fails in turn, before and after its effect.

Then the sweeper runs, and the simulator's auditor reads what happened.
"""

import json
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.pay.recover import recover
from chalicelib.gate.pay.resolve import resolve
from chalicelib.gate.review.decide import preview
from chalicelib.sandbox.stripe.api import Call, Fault
from tests.simulation import errands
from tests.simulation.auditor import audit
from tests.simulation.witness import Witness
from tests.support.faults import CrashError, watching
from tests.support.world import ON_DYNAMODB, OPERATOR, World


class Scene:
    """Records every outside call for the auditor, and makes one of them fail."""

    def __init__(self, world, only=None):
        # The witness has not seen the World's own receipts, so they are sealed before it starts.
        world.sweep()
        self.world, self._only = world, only
        self.witness = Witness(world.clock.now, world.books, cap=100_000)
        self.worker = self.witness.new_worker()
        self._countdown, self._how = None, None
        self.struck = None

    def failing(self, number, how, step):
        self._countdown, self._how, self.struck = number, how, None
        self.worker = self.witness.new_worker()
        with suppress(CrashError):
            step()
        self._countdown, self.worker = None, self.witness.new_worker()

    def refund(self, charge, amount):
        return self.ask({"charge": charge, "amount": amount}, key=charge)

    def ask(self, errand, key):
        reply = self.world.submit(**errand, key=key)
        self.witness.saw_reply(self.worker, key, reply.status_code, reply.text)
        return reply.json.get("id")

    def around(self, name, arguments, call):
        if self._countdown is None or (self._only and name not in self._only):
            return self._made(name, arguments, call)
        self._countdown -= 1
        if self._countdown != -1:
            return self._made(name, arguments, call)
        reads_stripe = name == "stripe.send" and not _on_the_wire(arguments[0]).is_write
        self.struck = "stripe.read" if reads_stripe else name
        if self._how != "before":
            self._made(name, arguments, call)
        if self._how == "crash":
            raise CrashError
        if name != "stripe.send":
            raise UnavailableError("It could not be reached.")
        return None

    def _made(self, name, arguments, call):
        witness, (first, *_) = self.witness, arguments
        if name == "store.read":
            witness.saw_read(self.worker)
        if name == "stripe.send" and _on_the_wire(first).is_write:
            wire = _on_the_wire(first, call.keywords.get("idempotency_key"))
            witness.saw_send(self.worker, wire)
            with witness.stripe_acting_on(wire):
                return call()
        result = call()
        if name == "store.commit" and result:
            witness.saw_commit(self.worker, first)
        if name == "mailer.send":
            witness.saw_mail(first)
        if name == "topic.publish":
            witness.saw_pushes(first)
        return result


def _on_the_wire(call, key=None):
    return Call(call.method, call.path, call.params, key)


def allowed(scene, charge):
    return partial(scene.refund, charge, 100)


def held(scene, charge):
    return partial(scene.refund, charge, 30000)


def approved(scene, charge):
    return _approving(scene, scene.refund(charge, 30000))


def _approving(scene, request_id):
    world = scene.world
    request = world.gate.read(records.request(request_id))
    page = world.page(request.id)
    seen = scene.witness.saw_page({request.id: preview(world.gate, request).snapshot})

    def step():
        scene.witness.saw_ballot(seen, approves=True, worker=scene.worker)
        world.click(page, "approve")

    return step


def recovered(scene, charge):
    scene.world.stripe.faults.append(Fault.LOSE)
    scene.refund(charge, 100)
    return partial(scene.world.sweep, after=MINUTE)


def failed_later(scene, charge):
    scene.refund(charge, 100)
    (made,) = scene.world.books.all("refund", charge=charge)
    scene.witness.saw_failure(scene.world.books.fail_later(made["id"])["id"])
    return partial(scene.world.webhook, scene.world.events[-1])


@pytest.fixture
def world(request, moto, tmp_path):
    """`make test` has time for one flow on ministack, and `make test-dynamodb` runs all there."""
    there = ON_DYNAMODB or request.node.name.endswith("[allowed]")
    endpoint = request.getfixturevalue("ministack") if there else moto
    with World(endpoint, tmp_path, on_dynamodb=there) as made:
        yield made


@pytest.mark.parametrize("flow", [allowed, held, approved, recovered, failed_later])
def test_any_one_call_may_fail(flow, world):
    with watching(world, (scene := Scene(world)).around):
        scene.refund(world.charge, 100)
        for number in count():
            for how in ("before", "after", "crash"):
                scene.failing(number, how, flow(scene, world.new_charge()))
                world.sweep(after=MINUTE)
                if scene.struck in (None, "store.read", "store.list"):
                    break  # A read has no effect to fail after.
            if scene.struck is None:
                break
        world.sweep(after=4 * DAY, times=2)

    assert number >= 6
    assert audit(scene.witness.evidence) == []


def asked(scene, errand):
    return partial(scene.ask, errand, key=f"key-{scene.worker.number}")


def asked_and_lost(scene, errand):
    scene.world.stripe.faults.append(Fault.LOSE)
    request_id = asked(scene, errand)()
    scene.world.clock.advance(MINUTE)
    return lambda: recover(scene.world.gate, request_id)


@pytest.mark.parametrize("kind", errands.KINDS)
def test_any_one_call_of_a_billing_action_may_fail(kind, world):
    """Reads of the table, mail and pushes are the same for every action, and fail above."""
    world.use_policy(extends="billing", actions=errands.ACTIONS, disable=["DAILY_COUNT_EXCEEDED"])
    scene, books = Scene(world, only=("stripe.send", "store.commit")), world.books

    def errand(amount=100):
        return kind(books, books.add_customer()["id"], amount)

    with watching(world, scene.around):
        for flow in (asked, asked_and_lost):
            for number in count():
                for how in ("before", "after", "crash"):
                    scene.failing(number, how, flow(scene, errand()))
                    if scene.struck in (None, "stripe.read"):
                        break
                if scene.struck is None:
                    break
            assert number >= 3
        # Stripe replays this 500 for a day, so only a look can tell that the send was made.
        approve = _approving(scene, asked(scene, errand(40000))())
        world.stripe.faults.append(Fault.FAIL)
        approve()
        world.sweep(after=5 * MINUTE, times=2)
        world.sweep(after=4 * DAY, times=2)

    evidence = scene.witness.evidence
    assert audit(evidence) == []
    # A DELETE that may have reached Stripe is not sent again, and is left to a person.
    endings = {"executed", "unknown"} if kind is errands.cancel_at_once else {"executed"}
    assert _endings(evidence) == endings


@pytest.mark.parametrize("asks_again", [True, False])
def test_one_void_is_the_work_of_one_request(world, asks_again):
    world.use_policy(extends="billing")
    errand = errands.void(world.books, world.customer, 100)
    world.stripe.faults.append(Fault.LOSE)
    first = world.submit(**errand, key="first").json["id"]
    resolve(world.gate.within(), first, Status.FAILED, OPERATOR)

    if asks_again:
        assert world.submit(**errand, key="second").json["status"] == "executed"
    else:
        world.books.void_invoice(errand["invoice"])
    world.sweep(after=MINUTE)

    assert world.status(first) is (Status.FAILED if asks_again else Status.UNKNOWN)


def _endings(evidence):
    rows = {key: body for commit in evidence.commits for key, body in commit.rows.items()}
    return {json.loads(body)["status"] for (_, sort), body in rows.items() if sort == "request"}
