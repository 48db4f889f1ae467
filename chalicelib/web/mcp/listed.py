"""One tool to read and one to write whatever a policy lists, as Stripe's routes would."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from chalicelib.domain.actions.call import Call
from chalicelib.domain.actions.params import Params, parse_params
from chalicelib.domain.documents import Json, JsonObject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.stripe.objects import API_VERSION, StripeCall
from chalicelib.domain.text import quoted
from chalicelib.gate.core.context import Gate
from chalicelib.gate.inbound.observe import may_relay
from chalicelib.gate.pay.callers import Caller
from chalicelib.gate.pay.submit import Ask
from chalicelib.gate.stripe.reads import read_for_agent
from chalicelib.policy.format import call_outcome
from chalicelib.policy.policy import Policy
from chalicelib.web.forms import parse_form
from chalicelib.web.mcp.access import Account, gate_to_read
from chalicelib.web.mcp.money import MAY_BE_HELD, Keyed, answer_to
from chalicelib.web.mcp.size import fitted
from chalicelib.web.mcp.tool import Result, Tool
from chalicelib.web.native_body import submit_or_dry_run
from chalicelib.web.openapi.params import schema_of
from chalicelib.web.stripe_calls import STRIPE_PATH, ask_for

# A description is sent with every turn of a conversation.
_MOST_NAMED = 50


def _check_path(path: str) -> str:
    if not STRIPE_PATH.fullmatch(path) or re.match(r"/v1/(gate|v1)(/|$)", path):
        raise ValueError(
            "it must be a path of Stripe's API, like /v1/customers/cus_1, with real ids and no "
            "host or query. Parameters go in `params`"
        )
    return path


class _Read(Params):
    path: Annotated[str, AfterValidator(_check_path)] = Field(
        description="Stripe's path, with real ids and no query, like /v1/customers/cus_1."
    )
    params: dict[str, Any] = Field(
        default={},
        description="Stripe's parameters, as nested JSON. Amounts are in minor units. "
        'There is no null: "" is how Stripe is told to unset something.',
    )
    account: Account = None


class _Write(_Read):
    method: Literal["POST", "DELETE"]
    note: str = ""
    dry_run: bool = False


def _read(gate: Gate, caller: Caller, arguments: JsonObject) -> Result:
    asked = parse_params(_Read, arguments, form=False)
    path = asked.path
    there = gate_to_read(gate, caller, path, asked.account, f"GET {path}")
    found = read_for_agent(there, path, _as_a_form(asked.params))
    if caller.agent.mode is Mode.ENFORCE and "expand" in str([*asked.params]):
        found = gate.policies.for_agent(caller.agent.policy).within_reads(found)
    shown, cut = fitted(found)
    return Result(f"Stripe's answer to GET {path}. Its amounts are in minor units.{cut}", shown)


def _write(gate: Gate, caller: Caller, arguments: JsonObject) -> Result:
    parse_params(Keyed, arguments, form=False)
    rest = {name: value for name, value in arguments.items() if name not in Keyed.model_fields}
    asked = parse_params(_Write, rest, form=False)
    return answer_to(
        gate, submit_or_dry_run(gate, caller, _ask(gate, caller, asked), asked.dry_run)
    )


def _ask(gate: Gate, caller: Caller, asked: _Write) -> Ask:
    policy = gate.policies.for_agent(caller.agent.policy)
    ask = ask_for(asked.method, asked.path, _as_a_form(asked.params), policy, asked.account)
    # The parameters of a call that is not listed are not kept, so even observed it cannot be sent.
    listed = policy.listing_of(f"{asked.method} {asked.path}") is not None
    return replace(
        ask,
        note=asked.note,
        # The version that the reads answer in.
        api_version=API_VERSION,
        unstoppable=ask.action.name is Call.name and listed and may_relay(gate, caller),
    )


def _as_a_form(params: JsonObject) -> JsonObject:
    """Encoded and parsed again, so that what is judged is what Stripe's routes would have read."""
    given = {
        name: value
        for name, value in params.items()
        if (name, value) not in (("metadata", {}), ("expand", []))
    }
    for name, value in given.items():
        _check_has_a_form(name, value)
    return parse_form(StripeCall.of("POST", "", given).params.encode())


def _check_has_a_form(name: str, value: Json) -> None:
    """These would vanish from a form, and a refund whose amount vanishes is of the whole charge."""
    if value is None or value in ([], {}):
        raise InvalidInputError(
            f"{quoted(name)} is null or empty, which cannot be sent to Stripe. Give it a value.",
            param=name[:100],
            code="parameter_invalid",
        )
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_has_a_form(f"{name}[{key}]", item)


def _reads_of(policy: Policy) -> str:
    paths = [f"/v1/{resource}" for resource in policy.file.readable]
    return f"Your policy lists these, and all that is under them: {_named(paths)}."


def _calls_of(policy: Policy) -> str:
    calls = []
    for pattern, says in policy.file.calls.items():
        if call_outcome(says) == "hold":
            calls.append(f"{pattern} (held for a person)")
        elif isinstance(says, str):
            calls.append(pattern)
        else:
            others = f" other than {', '.join(says.params)}" if says.params else ""
            calls.append(f"{pattern} (held if it has a parameter{others})")
    return f"Your policy lists these, where * is one segment, such as an id: {_named(calls)}."


def _named(entries: list[str]) -> str:
    more = len(entries) - _MOST_NAMED
    return "; ".join(entries[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


LISTED_TOOLS = [
    Tool(
        name="read_stripe",
        description="GET from Stripe's API, for what no other tool shows. It returns whole "
        "objects, which are long, so give a list a small `limit`.",
        by_policy=_reads_of,
        schema=partial(schema_of, _Read),
        run=_read,
        shown=lambda policy: bool(policy.file.readable),
        read_only=True,
    ),
    Tool(
        name="write_stripe",
        description="POST or DELETE to Stripe's API, for what no create_ tool does. What one of "
        "them does is judged the same way here, so do not use this to repeat a request that was "
        f"held or denied. {MAY_BE_HELD}",
        by_policy=_calls_of,
        schema=partial(schema_of, _Write, Keyed),
        run=_write,
        shown=lambda policy: bool(policy.file.calls),
    ),
]
