"""What a tool may read, and on which of Stripe's accounts."""

from typing import Annotated

from pydantic import Field

from chalicelib.domain.actions.params import AccountId
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.identity.agents import Mode
from chalicelib.gate.core.context import Gate
from chalicelib.gate.pay.callers import Caller, check_may_read

Account = Annotated[
    AccountId | None,
    Field(description="A connected account that the policy lists, like acct_1. Usually left out."),
]


def gate_to_read(gate: Gate, caller: Caller, path: str, account: str | None, name: str) -> Gate:
    """The gate on that account, if the policy lists it and the path, which is known as `name`."""
    check_may_read(gate, caller)
    policy = gate.policies.for_agent(caller.agent.policy)
    if caller.agent.mode is Mode.ENFORCE and not policy.may_read(path):
        message = f"This agent's policy does not list `{name}` under `reads`."
        raise InvalidInputError(message, code="action_blocked")
    policy.check_account(account)
    return gate.on_account(account)
