"""Authenticating an agent, and looking up its idempotency key in the same read."""

from dataclasses import dataclass

from chalicelib.domain.errors import InvalidInputError, NotPermittedError
from chalicelib.domain.identity.agents import Agent, name_in_key
from chalicelib.domain.log.receipts import Actor
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.permission import is_stopped
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.state import IdempotencyRecord

MAX_IDEMPOTENCY_KEY_CHARS = 255


@dataclass(frozen=True, slots=True)
class Caller:
    agent: Agent
    key_id: str
    # Where the call's idempotency key is recorded, and what it already stands for.
    key_ref: Ref[IdempotencyRecord] | None
    key_record: IdempotencyRecord | None

    @property
    def actor(self) -> Actor:
        return Actor(self.agent.name, self.key_id)


def check_may_read(gate: Gate, caller: Caller) -> None:
    """Refuse reads of Stripe to an agent that has been stopped from paying."""
    if is_stopped(gate.begin(), caller.agent):
        raise NotPermittedError(
            "An operator has frozen this agent, so for now it may read nothing from Stripe.",
            code="action_blocked",
        )


def authenticate(gate: Gate, secret: str, idempotency_key: str | None = None) -> Caller | None:
    name = name_in_key(secret)
    if name is None:
        return None
    key_ref = records.idempotency(name, idempotency_key) if idempotency_key else None
    tx = gate.begin()
    tx.load(records.agent(name), key_ref)
    agent = tx.peek(records.agent(name))
    key = agent.key_for(secret, gate.now()) if agent else None
    if agent is None or key is None:
        return None
    if len(idempotency_key or "") > MAX_IDEMPOTENCY_KEY_CHARS:
        raise InvalidInputError(
            f"An Idempotency-Key may be at most {MAX_IDEMPOTENCY_KEY_CHARS} characters."
        )
    return Caller(agent, key.id, key_ref, tx.peek(key_ref) if key_ref else None)
