"""The gate-wide listings of requests and agents, and the places that put a row in them.

They span every agent, so what a page reads does not grow with their number.
"""

from chalicelib.domain.identity.agents import Agent
from chalicelib.domain.ids import made_at
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core.ports import Index, Key, Listing
from chalicelib.gate.core.request_summaries import PROMPT_SECONDS, RequestSummary

# By id. A request is put here once, and never moves.
REQUESTS = Listing("requests", Index.GATE)
# Each request's summary is in one of these four, by id.
HELD = Listing("held", Index.SUMMARY)
# Gone ahead, and left for the sweeper or for people to finish.
UNFINISHED = Listing("unfinished", Index.SUMMARY)
# Those that reconciling a later day must know of: see `_matters_later`.
NOTABLE = Listing("ended/notable", Index.SUMMARY)
ENDED = Listing("ended", Index.SUMMARY)
# Of the agents that are not revoked: by name, and as policy/mode/name.
ACTIVE_AGENTS = Listing("agents", Index.GATE)
AGENTS_BY_POLICY = Listing("agents/by-policy", Index.STATUS)


def at_rest(status: Status) -> Listing:
    """The requests of one status that have no pending work, by id."""
    return Listing(f"requests/{status}", Index.DUE)


def summary_place(request: Request, summary: RequestSummary) -> Key:
    if request.status is Status.HELD:
        return Key(HELD.partition, request.id)
    if request.sender.due_at or request.awaits_people:
        return Key(UNFINISHED.partition, request.id)
    return Key((NOTABLE if _matters_later(request, summary) else ENDED).partition, request.id)


def _matters_later(request: Request, summary: RequestSummary) -> bool:
    """It ended late, or it shows that agents use an account or an action that is seldom read."""
    late = summary.last_at >= made_at(request.id) + PROMPT_SECONDS
    unusual = bool(summary.account) or request.action.checked_only_if_used
    return request.went_ahead and (late or unusual)


def agent_places(agent: Agent) -> dict[Index, Key]:
    if agent.revoked:
        return {}
    return {
        Index.GATE: Key(ACTIVE_AGENTS.partition, agent.name),
        Index.STATUS: Key(AGENTS_BY_POLICY.partition, f"{agent.policy}/{agent.mode}/{agent.name}"),
    }
