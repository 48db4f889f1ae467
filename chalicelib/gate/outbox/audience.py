"""Who gets an email, and which of its requests they are told of."""

from collections.abc import Sequence

from chalicelib.domain.identity.reviewers import Reviewer
from chalicelib.domain.requests.approvals import needed, newly_asked
from chalicelib.domain.requests.request import Request
from chalicelib.gate.core.outbox_records import Email, Occasion


def readers_of(
    email: Email, requests: Sequence[Request], reviewers: Sequence[Reviewer], now: int
) -> dict[Reviewer, list[Request]]:
    """Who gets an email, and about which requests. A viewer gets only news of the gate."""
    if email.bulletin:
        return {reviewer: [] for reviewer in reviewers}
    readers: dict[Reviewer, list[Request]] = {}
    for request in requests:
        for reviewer in _concerned(request, email.occasion, reviewers, now):
            if not email.among or reviewer.is_among(email.among):
                readers.setdefault(reviewer, []).append(request)
    return readers


def _concerned(
    request: Request, occasion: Occasion, reviewers: Sequence[Reviewer], now: int
) -> list[Reviewer]:
    if occasion is Occasion.ESCALATED:
        return newly_asked(request, reviewers, now)
    if occasion.asks_for_review:
        return needed(request, reviewers, now)
    return [reviewer for reviewer in reviewers if reviewer.decides]
