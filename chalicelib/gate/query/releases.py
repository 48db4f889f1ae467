"""What a freeze is keeping back, and so what lifting it would let go."""

from collections.abc import Iterator
from dataclasses import dataclass

from chalicelib.domain.errors import NotFoundError
from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.identity.reviewers import Reviewer
from chalicelib.domain.requests.approvals import with_standing
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import plural
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.timing import RESEND_FOR_SECONDS
from chalicelib.gate.query.overview import active_agents, all_reviewers, current_freeze
from chalicelib.gate.query.requests import Filter, list_stored
from chalicelib.gate.query.review_queue import total_of


@dataclass(frozen=True, slots=True)
class Releases:
    # Oldest first.
    requests: list[Request]
    # Those among them whose approvers have since been removed, or have lost that authority.
    unapproved: set[str]

    def __str__(self) -> str:
        count, total = plural(len(self.requests), "request"), total_of(self.requests)
        said = f"Unfreezing releases {count}{f', {total} in all' if total else ''}."
        if any(request.sender.recovers for request in self.requests):
            said += " The gate judges each again before it sends it."
        if self.unapproved:
            lapsed = plural(len(self.unapproved), "approval")
            said += f" It will not act on {lapsed} whose reviewer can no longer give one."
        return said

    def state_of(self, request: Request) -> str:
        if request.id in self.unapproved:
            return "Its approval no longer counts"
        if request.status is Status.ALLOWED:
            return "Its agent may pay it"
        return "Not sent yet" if request.status is Status.EXECUTING else "To be sent again"


def releases(gate: Gate, agent: str | None) -> Releases:
    """What lifting one agent's freeze would release or, with None, lifting the gate's."""
    frozen = {each.name: each.frozen for each in active_agents(gate)}
    if agent and agent not in frozen:
        raise NotFoundError(f"There is no active agent named {agent}. See: payonce agent list")
    whole = current_freeze(gate) is not None
    freed = {name for name, own in frozen.items() if whole and not own}
    if agent:
        freed = {agent} if frozen[agent] and not whole else set()
    listed = _kept_back(gate.for_showing(), agent) if freed else ()
    requests = sorted((r for r in listed if r.agent in freed), key=lambda request: request.id)
    reviewers = all_reviewers(gate) if requests else []
    return Releases(requests, {r.id for r in requests if _lacks_approvers(r, reviewers)})


def _kept_back(gate: Gate, agent: str | None) -> Iterator[Request]:
    now = gate.now()
    for status in (status for status in Status if status.unsettled):
        for request in list_stored(gate, Filter(agent=agent, status=status), page=100):
            fresh = now < request.first_sent_at + RESEND_FOR_SECONDS
            again = request.action.safe_to_resend and not request.objection
            to_send = request.sending and fresh and (status is Status.EXECUTING or again)
            if to_send or (request.mode is Mode.ENFORCE and now < (request.sender.act_by or 0)):
                yield request


def _lacks_approvers(request: Request, reviewers: list[Reviewer]) -> bool:
    approved = bool(request.reviews and request.sender.recovers)
    return approved and with_standing(request, reviewers).approvals_needed > 0
