"""The ways that a hold ends, or changes, without a reviewer."""

import math
from dataclasses import replace

from chalicelib.domain.actions.subject import Subject
from chalicelib.domain.log.receipts import GATE, Actor
from chalicelib.domain.requests.approvals import with_standing
from chalicelib.domain.requests.request import Hold, Request, expiry
from chalicelib.domain.requests.reviews import ReviewSnapshot
from chalicelib.domain.requests.status import Status
from chalicelib.domain.requests.verdict import Decision
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import Email, Occasion
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record, uncount
from chalicelib.gate.journal.outbox import enqueue, tell_again, tell_people
from chalicelib.gate.journal.policy_texts import keep_policy
from chalicelib.gate.pay.assess import Assessment, assess
from chalicelib.gate.pay.cases import StoredCase
from chalicelib.gate.query.quorums import approvers_of, with_current_quorums
from chalicelib.policy.remedies import if_impossible


def close(gate: Gate, tx: Transaction, request: Request, status: Status, by: Actor) -> Request:
    return record(gate, tx, request.ended(status, gate.now()), by)


def current_hold(gate: Gate, tx: Transaction, request_id: str) -> Request:
    """The request, first closed if its time is up or its agent was revoked, or else escalated."""
    request = tx.require(records.request(request_id))
    if request.overdue(gate.now()):
        return let_expire(gate, tx, request)
    if request.status is Status.HELD and tx.require(records.agent(request.agent)).revoked:
        return close(gate, tx, request, Status.CANCELED, GATE)
    if request.status is Status.HELD and gate.now() >= (request.escalates_at or math.inf):
        return _escalate(gate, tx, request)
    return request


def let_expire(gate: Gate, tx: Transaction, hold: Request) -> Request:
    expired = close(gate, tx, hold, Status.EXPIRED, GATE)
    if expired.missed:
        tell_people(gate, tx, expired, Occasion.MISSED)
    return expired


def _escalate(gate: Gate, tx: Transaction, request: Request) -> Request:
    """Widen who may approve a hold, for each rule that still lacks its approvals."""
    assert request.hold
    now, since = gate.now(), request.held_since
    current = with_current_quorums(gate, tx, request)
    standing = with_standing(current, approvers_of(tx, current))
    added = {
        name
        for quorum in current.verdict.quorums
        if standing.lacks(quorum) and not quorum.added_after(request.hold.escalated_at - since)
        for name in quorum.added_after(now - since)
    }
    current = replace(current, hold=replace(request.hold, escalated_at=now))
    if not added:
        # It is kept with the live policy's quorums, which may escalate later.
        tx.put(records.request(request.id), current)
        return current
    names = tuple(sorted(added))
    current = record(gate, tx, current, GATE, event="request.hold_escalated")
    enqueue(
        tx, current, f"{Occasion.ESCALATED}/letter", Email(Occasion.ESCALATED, among=names), now
    )
    return current


def expire(gate: Gate, request_id: str) -> Request:
    return gate.transact(lambda tx: current_hold(gate, tx, request_id))


def cancel(gate: Gate, request_id: str, by: Actor) -> Request:
    """The request as it is afterwards: canceled, unless it was no longer held."""

    def work(tx: Transaction) -> Request:
        request = current_hold(gate, tx, request_id)
        if request.status is not Status.HELD:
            return request
        return close(gate, tx, request, Status.CANCELED, by)

    return gate.transact(work)


def revise(gate: Gate, request_id: str, subject: Subject) -> None:
    """Judge a hold again on news from Stripe. That can deny it; it never releases it."""

    def work(tx: Transaction) -> None:
        request = current_hold(gate, tx, request_id)
        if request.status is not Status.HELD:
            return
        if (current := request.with_deadline(subject)) != request:
            tx.put(records.request(request.id), request := current)
        assessment = assess(gate, tx, StoredCase.of(request, subject))
        snapshot = assessment.snapshot
        passing = snapshot.verdict.obstacles or assessment.policy.stands_in_for
        was = request.snapshot
        # A credit for unused time falls each second, which is no news.
        same = snapshot.summary == was.summary or (was.price and snapshot.matches(was.summary))
        unchanged = same and len(snapshot.related) == len(was.related)
        if passing or (unchanged and not newly_named(request, snapshot)):
            return
        keep_policy(gate, assessment.policy)
        revised = replace(
            request, snapshot=snapshot, movement=assessment.movement, remedy=if_impossible(subject)
        )
        if snapshot.verdict.decision is Decision.DENY:
            close(gate, tx, revised, Status.DENIED, GATE)
            return
        revised = record(gate, tx, revised, GATE, event="request.revised")
        voided = any(
            request.snapshot.matches(review.seen) and not snapshot.matches(review.seen)
            for review in request.reviews
        )
        if voided or newly_named(request, snapshot):
            tell_again(gate, tx, revised)

    gate.transact(work)


def newly_named(hold: Request, snapshot: ReviewSnapshot) -> bool:
    """Whether the hold now needs an approval that nobody has been asked for."""
    return not set(snapshot.verdict.quorums) <= set(hold.verdict.quorums)


def hold_again(gate: Gate, tx: Transaction, request: Request, judged: Assessment) -> Request:
    """Hold a request that was never sent. Its page shows the approvals that have lapsed."""
    # First, so that it is freed at its old amount.
    request = uncount(tx, request)
    expires_at = expiry(gate.now() + judged.policy.hold_lasts_seconds, request.deadline)
    held = replace(
        request.ended(Status.HELD, gate.now()),
        snapshot=judged.snapshot,
        movement=judged.movement,
        hold=Hold(expires_at, since=gate.now()),
        escalated=False,
    )
    held = record(gate, tx, held, GATE)
    tell_people(gate, tx, held, Occasion.HELD)
    return held
