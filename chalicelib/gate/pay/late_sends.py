"""The question before any delayed or second send: is it allowed now, or was this approved?"""

from dataclasses import replace

from chalicelib.domain.actions.subject import Subject
from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.ledger.matcher import DUPLICATES, shares_an_amount
from chalicelib.domain.requests.approvals import with_standing
from chalicelib.domain.requests.entry import Entry
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.reviews import ReviewSnapshot
from chalicelib.domain.requests.senders import Delay, Objection
from chalicelib.domain.requests.status import Status
from chalicelib.domain.requests.verdict import Decision
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.policy_texts import keep_policy
from chalicelib.gate.pay.assess import Assessment, assess
from chalicelib.gate.pay.cases import LateSendCase
from chalicelib.gate.pay.execute import give_back_lease
from chalicelib.gate.pay.holds import hold_again
from chalicelib.gate.pay.outcome import ask_people, give_up
from chalicelib.gate.query.quorums import approvers_of
from chalicelib.policy.remedies import if_impossible

_MOST_NAMED = 3


def judge_again(gate: Gate, request_id: str, lease: str, subject: Subject) -> Request:
    """Judge a request before a late or second send. It keeps its lease only if it may go."""

    def work(tx: Transaction) -> Request:
        request = tx.require(records.request(request_id))
        if not request.leased_to(lease):
            return request
        in_doubt = request.status is Status.UNKNOWN
        # Stripe would refuse it now. The first send may be why, and only a second one will tell.
        if in_doubt and subject.impossible:
            return request
        judged = assess(gate, tx, case := LateSendCase.of(request, subject))
        if judged.snapshot.verdict.obstacles and request.mode is Mode.ENFORCE:
            return give_back_lease(gate, tx, request, Delay.BLOCKED)
        if not case.price_grew and _may_go(tx, request, judged):
            if not in_doubt and (fresh := request.with_fresh_call(subject)) != request:
                tx.put(records.request(request.id), request := fresh)
            return _without_objection(tx, request)
        return (_stop_sending if in_doubt else _take_back)(gate, tx, request, judged)

    return gate.transact(work)


def _may_go(tx: Transaction, request: Request, judged: Assessment) -> bool:
    verdict = judged.snapshot.verdict
    # Like a price that has grown, these stop it under any policy, and in observe mode too.
    by_hand = (entry for entry in _new_repeats(request, judged) if entry.outside)
    if any(shares_an_amount(request.entry, e) for e in by_hand):
        return False
    if request.mode is Mode.OBSERVE:
        return not judged.case.subject.impossible
    if verdict.decision is Decision.DENY or not request.reviews:
        return verdict.decision is Decision.ALLOW
    then, now = request.snapshot, judged.snapshot
    shown = {entry.id for entry in then.payments if entry.status.spent}
    paid = {entry.id for entry in now.payments if entry.status.spent}
    if paid - shown or _codes(now) - _codes(then):
        return False
    standing = with_standing(request, approvers_of(tx, request))
    return replace(standing, snapshot=now).approvals_needed == 0


def _codes(snapshot: ReviewSnapshot) -> set[str]:
    return {reason.code for reason in snapshot.verdict.reasons}


def _new_repeats(request: Request, judged: Assessment) -> list[Entry]:
    """Payments that it repeats, and that were not known when it was allowed or approved."""
    known = {entry.id for entry in request.snapshot.payments if entry.status.spent}
    return [
        entry
        for entry in (related.entry for related in judged.snapshot.related)
        if entry.id not in known and entry.status.spent
        if DUPLICATES.intersection(judged.grounds.get(entry.id, ()))
    ]


def _without_objection(tx: Transaction, request: Request) -> Request:
    if request.sending and request.sending.objection:
        request = request.with_sending(replace(request.sending, objection=None))
        tx.put(records.request(request.id), request)
    return request


def _take_back(gate: Gate, tx: Transaction, request: Request, judged: Assessment) -> Request:
    """Deny or hold again a request that has never reached Stripe."""
    keep_policy(gate, judged.policy)
    if judged.snapshot.verdict.decision is not Decision.DENY:
        return hold_again(gate, tx, request, judged)
    denied = replace(request, snapshot=judged.snapshot, remedy=if_impossible(judged.case.subject))
    return give_up(gate, tx, denied)


def _stop_sending(gate: Gate, tx: Transaction, request: Request, judged: Assessment) -> Request:
    """Stop resending, and only search Stripe from now on. The first send may have worked."""
    assert request.sending
    before = {reason.code for reason in request.verdict.reasons}
    reasons = (r.message for r in judged.snapshot.verdict.reasons if r.code not in before)
    objection = Objection(tuple(reasons), tuple(_new_repeats(request, judged)[:_MOST_NAMED]))
    # Whoever was asked before was told that the gate keeps trying, so they are asked again.
    told = request.sending.objection is not None
    stopped = request.with_sending(replace(request.sending, objection=objection))
    return ask_people(gate, tx, replace(give_back_lease(gate, tx, stopped, None), escalated=told))
