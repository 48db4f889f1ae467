"""Who may decide a hold, by the reviewers and the policy as they are now."""

from collections.abc import Iterable
from dataclasses import replace

from chalicelib.domain.identity.access import Access
from chalicelib.domain.identity.reviewers import Method, Reviewer, reviewer_id
from chalicelib.domain.requests.approvals import with_standing
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.verdict import Reason
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.query.overview import all_reviewers


def members(gate: Gate) -> dict[str, list[str]]:
    """The addresses in each @group. A viewer is in none, and an empty group is left out."""
    found: dict[str, list[str]] = {}
    for reviewer in all_reviewers(gate):
        for group in reviewer.groups if reviewer.decides else ():
            found.setdefault(f"@{group}", []).append(reviewer.email)
    return found


def approvers_of(tx: Transaction, hold: Request) -> list[Reviewer]:
    """Its approvers' records as they are now. The commit depends on them."""
    refs = [records.reviewer(reviewer_id(review.reviewer)) for review in hold.reviews]
    tx.load(*refs)
    return [reviewer for reviewer in map(tx.get, refs) if reviewer]


def standing_now(gate: Gate, hold: Request) -> Request:
    return with_standing(hold, approvers_of(gate.begin(), hold))


def best_method(access: Access) -> Method:
    return Method.PASSKEY if access.passkeys else Method.EMAIL


def wants_passkey(reasons: Iterable[Reason], reviewer: Reviewer) -> bool:
    """Whether some rule would count this reviewer's approval only if it came with a passkey."""
    strict = (reason.quorum for reason in reasons if reason.quorum.require is Method.PASSKEY)
    return any(not q.reviewers or reviewer.is_among(q.ever_named) for q in strict)


def with_current_quorums(gate: Gate, tx: Transaction, hold: Request) -> Request:
    """A deploy can give a rule other reviewers while a request that it held is still waiting."""
    agent = tx.peek(records.agent(hold.agent))
    policy = gate.policies.get(agent.policy) if agent else None
    quorums = {rule.reason.code: rule.reason.quorum for rule in policy.rules} if policy else {}

    def current(reasons: tuple[Reason, ...]) -> tuple[Reason, ...]:
        return tuple(replace(r, quorum=quorums.get(r.code, r.quorum)) for r in reasons)

    then = hold.verdict
    verdict = replace(then, reasons=current(then.reasons), earlier=current(then.earlier))
    return replace(hold, snapshot=replace(hold.snapshot, verdict=verdict))
