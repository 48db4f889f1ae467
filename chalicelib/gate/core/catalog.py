"""The gate-wide listings of requests and agents, and the places that put a row in them.

They span every agent, so what a page reads does not grow with their number.
"""

from chalicelib.domain.identity.agents import Agent
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.gate.core.briefs import LastingBrief, SendBrief, search_mark
from chalicelib.gate.core.ports import Index, Key, Listing

# By id, with a mark for each value in the metadata. A request is put here once, and never moves.
REQUESTS = Listing("requests", Index.GATE)
# Those with no outcome that the sweeper has left to people.
LEFT_TO_PEOPLE = Listing("requests/asked", Index.DUE)
# Of the agents that are not revoked: by name, and as policy/mode/name.
ACTIVE_AGENTS = Listing("agents", Index.GATE)
AGENTS_BY_POLICY = Listing("agents/by-policy", Index.STATUS)


def at_rest(status: Status, *, lasting: bool = False) -> Listing:
    """The requests of one status that have no pending work, by id."""
    return Listing(f"requests/{status}{'/lasting' * lasting}", Index.DUE)


def place_among_all(request: Request) -> Key:
    marks = sorted(set(map(search_mark, request.action.metadata.values())))
    return Key(REQUESTS.partition, "/".join((request.id, *marks)))


def place_at_rest(request: Request) -> Key:
    if request.awaits_people:
        return Key(LEFT_TO_PEOPLE.partition, f"{request.id}/{SendBrief.of(request)}")
    if brief := LastingBrief.of(request):
        return Key(at_rest(request.status, lasting=True).partition, f"{request.id}/{brief}")
    return Key(at_rest(request.status).partition, request.id)


def agent_places(agent: Agent) -> dict[Index, Key]:
    if agent.revoked:
        return {}
    return {
        Index.GATE: Key(ACTIVE_AGENTS.partition, agent.name),
        Index.STATUS: Key(AGENTS_BY_POLICY.partition, f"{agent.policy}/{agent.mode}/{agent.name}"),
    }
