"""A tool, and its result in words that a model can act on with the tools that it has."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from chalicelib.domain.documents import Json, JsonObject
from chalicelib.domain.errors import InvalidInputError, did_you_mean
from chalicelib.domain.text import quoted
from chalicelib.gate.core.context import Gate, UnconfirmedError, log
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.pay.callers import Caller
from chalicelib.gate.pay.submit import KeyReusedError
from chalicelib.policy.policy import Policy
from chalicelib.web.mcp.deadline import longest_wait
from chalicelib.web.openapi.params import Schema
from chalicelib.web.replies import INVALID

# The gate's advice names routes and headers, and a model that came by MCP has neither.
_IN_TOOL_TERMS = {
    r", or repeat this call with the same Idempotency-Key": "",
    r"GET /v1/gate/requests/(\w+)\?wait=\d+": r"call get_request with id \1 and wait {wait}",
    r"with POST /v1/gate/requests/(\w+)/cancel": r"by calling cancel_request with id \1",
    r"Idempotency-Key": "idempotency_key",
}

# It may be a retry, or a look at a request that has been paid.
NOTHING_NEW = (
    "This call moved nothing, and says nothing of any earlier one. "
    "Wait a little, then repeat it with the same arguments."
)
_IN_DOUBT = (
    "This call may still succeed, so do not report a failure. To learn its outcome, repeat it "
    "with the same idempotency_key or, if it had none, call list_requests."
)

# n8n adds this, and it is different in each retry.
_THE_HOSTS_OWN = "toolCallId"

# "240.00" is left to be refused: whoever wrote it may have meant dollars.
_WHOLE = re.compile(r"(-?[0-9]{1,18})(\.0)?")
_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?")
_FLAGS = {"true": True, "false": False}

# From here on, a float may be a neighbour of the number that was sent.
_EXACT_BELOW = 2**53


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    content: JsonObject
    is_error: bool = False


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    schema: Callable[[], Schema]
    run: Callable[[Gate, Caller, JsonObject], Result]
    shown: Callable[[Policy], bool] = lambda policy: True
    # The end of its description, if that depends on the agent.
    by_policy: Callable[[Policy], str] | None = None
    read_only: bool = False

    def listing(self, policy: Policy) -> JsonObject:
        if self.by_policy is None:
            return self._listing
        return self._listing | {"description": f"{self.description} {self.by_policy(policy)}"}

    @cached_property
    def _schema(self) -> Schema:
        return self.schema()

    @cached_property
    def _listing(self) -> JsonObject:
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self._schema,
            "annotations": {"readOnlyHint": self.read_only},
        }

    def call(self, gate: Gate, caller: Caller, arguments: JsonObject) -> JsonObject:
        """Whatever goes wrong is a result: a host may keep a protocol error from its model."""
        arguments = as_meant(arguments, self._schema, read_only=self.read_only)
        try:
            result = self.run(gate, caller, arguments)
        except InvalidInputError as error:
            kind = "idempotency_error" if isinstance(error, KeyReusedError) else INVALID
            said = self._unknown(error, arguments) or in_tool_terms(gate, str(error))
            result = _error(kind, said, code=error.code, param=error.param)
        except UnavailableError as error:
            log.error("%s failed: %s (%s)", self.name, error, error.__cause__)
            advice = self._advice(in_doubt=isinstance(error, UnconfirmedError))
            result = _error("api_error", f"{error} {advice}")
        except Exception:
            log.exception("%s failed", self.name)
            result = _error("api_error", f"The gate had a fault. {self._advice(in_doubt=True)}")
        # Some hosts show their model only the text.
        texts = (result.text, json.dumps(result.content, ensure_ascii=False))
        return {
            "content": [{"type": "text", "text": text} for text in texts],
            "structuredContent": result.content,
            "isError": result.is_error,
        }

    def _unknown(self, error: InvalidInputError, arguments: JsonObject) -> str | None:
        """A tool's arguments are read by several models, and each knows only its own."""
        known, name = sorted(self._schema["properties"]), error.param or ""
        if error.code != "parameter_unknown" or name not in arguments or name in known:
            return None
        hint = did_you_mean(name, known) or f" This tool takes: {', '.join(known)}."
        return f"Received unknown parameter: {quoted(name)}.{hint}"

    def _advice(self, *, in_doubt: bool) -> str:
        return _IN_DOUBT if in_doubt and not self.read_only else NOTHING_NEW


def in_tool_terms(gate: Gate, advice: str) -> str:
    for pattern, replacement in _IN_TOOL_TERMS.items():
        advice = re.sub(pattern, replacement.format(wait=longest_wait(gate)), advice)
    return advice


def _error(kind: str, message: str, **details: str | None) -> Result:
    given = {name: value for name, value in details.items() if value}
    return Result(message, {"error": {"type": kind, "message": message, **given}}, is_error=True)


def as_meant(arguments: JsonObject, schema: Schema, *, read_only: bool) -> JsonObject:
    """Whatever has no one meaning is left as it came, for the tool to refuse."""
    given = {name: value for name, value in arguments.items() if name != _THE_HOSTS_OWN}
    return _object(given, schema, read_only)


def _object(given: JsonObject, schema: Schema, read_only: bool) -> JsonObject:
    fields, required = schema.get("properties", {}), schema.get("required", ())

    def unused(name: str) -> bool:
        # Leaving out an amount, a date or a `dry_run` would ask for more, so only text is dropped.
        optional = name in fields and name not in required
        return optional and (read_only or fields[name].get("type") == "string")

    return {
        name: _value(value, fields.get(name, {}), read_only)
        for name, value in given.items()
        if not (value == "" and unused(name))
    }


def _value(value: Json, schema: Schema, read_only: bool) -> Json:
    kinds = {each.get("type") for each in schema.get("anyOf", [schema])}
    match value:
        case dict():
            return _object(value, schema, read_only)
        case list():
            return [_value(item, schema.get("items", {}), read_only) for item in value]
        case float() if value.is_integer() and abs(value) < _EXACT_BELOW:
            return int(value)
        case str() if "integer" in kinds and (whole := _WHOLE.fullmatch(value)):
            return int(whole[1])
        case str() if "number" in kinds and _NUMBER.fullmatch(value):
            return float(value)
        case str() if "boolean" in kinds:
            return _FLAGS.get(value, value)
    return value
