"""The native routes, /v1/gate/requests: JSON in, and the request object out."""

import json
import re
from dataclasses import replace
from itertools import accumulate, islice
from typing import Annotated, Literal

from pydantic import Field
from werkzeug import Request, Response

from chalicelib.domain.actions.params import Params, parse_params
from chalicelib.domain.documents import JsonObject, parse_object
from chalicelib.domain.errors import InvalidInputError, NotFoundError
from chalicelib.domain.requests.senders import AgentSender
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import quoted
from chalicelib.gate.core.context import Gate
from chalicelib.gate.pay import holds
from chalicelib.gate.pay.decision_only import report
from chalicelib.gate.pay.lookups import (
    MAX_WAIT_SECONDS,
    Submitted,
    as_it_stands,
    as_they_stand,
    list_requests,
    wait_for,
)
from chalicelib.gate.pay.submit import KeyReusedError
from chalicelib.gate.present.api_objects import request_object
from chalicelib.gate.query.requests import Filter, find_request
from chalicelib.web.incoming import body_of, caller_of, note_of, query_of
from chalicelib.web.native_body import parse_body, submit_or_dry_run
from chalicelib.web.replies import (
    INVALID,
    REFUSAL_CODES,
    WITHHELD,
    error_reply,
    failure_error,
    json_reply,
    state_error,
    submitted_object,
    tagged,
)

_MAX_PAGE = 100
# Indenting it and Lambda's envelope can double it, and a Lambda may return 6 MB.
_MAX_LIST_BYTES = 2_000_000


class Report(Params):
    status: Literal["executed", "failed"]
    reference: Annotated[str, Field(max_length=255)] = ""


def create(gate: Gate, http: Request) -> Response:
    caller = caller_of(gate, http, keyed=True)
    query_of(http)
    ask, dry = parse_body(parse_object(body_of(http)), note_of(http))
    try:
        submitted = submit_or_dry_run(gate, caller, replace(ask, accepts_holds=True), dry)
    except KeyReusedError as error:
        return error_reply(409, str(error), kind="idempotency_error")
    except NotFoundError as error:
        # The route exists; it is the body that names something that does not.
        return error_reply(400, str(error), code=error.code)
    return tagged(_reply(submitted, gate.now()), submitted)


def show(gate: Gate, http: Request, request_id: str) -> Response:
    caller = caller_of(gate, http)
    wait = query_of(http, "wait").get("wait", "0")
    if not re.fullmatch(r"[0-9]{1,20}(\.[0-9]{1,20})?", wait):
        raise InvalidInputError("`wait` is a number of seconds, like 20.", param="wait")
    request = wait_for(
        gate,
        request_id,
        lambda status: not status.open,
        seconds=min(float(wait), MAX_WAIT_SECONDS),
        agent=caller.agent.name,
    )
    return json_reply(_looked_up(as_it_stands(gate, request), gate.now()))


def index(gate: Gate, http: Request) -> Response:
    agent, gate = caller_of(gate, http).agent.name, gate.for_showing()
    query = query_of(http, "status", "customer", "limit", "starting_after", "ending_before")
    limit = _limit(query.get("limit", "10"))
    if "starting_after" in query and "ending_before" in query:
        raise InvalidInputError("Give `starting_after` or `ending_before`, not both.")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", query.get("customer", "any")):
        raise InvalidInputError("`customer` is a Stripe id, like cus_1.", param="customer")
    cursor = query.get("starting_after", query.get("ending_before"))
    backwards = "ending_before" in query
    found = list_requests(
        gate,
        Filter(agent=agent, status=_status(query.get("status")), customer=query.get("customer")),
        after=None if cursor is None else find_request(gate, cursor, agent).id,
        oldest_first=backwards,
        page=limit + 1,
    )
    requests = list(islice(found, limit + 1))
    shown = [_looked_up(each, gate.now()) for each in as_they_stand(gate, requests[:limit])]
    sizes = accumulate(len(json.dumps(each)) for each in shown)
    page = shown[: max(sum(size <= _MAX_LIST_BYTES for size in sizes), 1)]
    return json_reply(
        {
            "object": "list",
            "url": "/v1/gate/requests",
            "has_more": len(requests) > len(page),
            "data": [*(reversed(page) if backwards else page)],
            **({"unreadable": [*sorted(gate.unreadable)]} if gate.unreadable else {}),
        }
    )


def cancel(gate: Gate, http: Request, request_id: str) -> Response:
    caller = caller_of(gate, http)
    request = holds.cancel(gate, find_request(gate, request_id, caller.agent.name).id, caller.actor)
    if request.status is not Status.CANCELED:
        error = state_error(as_it_stands(gate, request), gate.now(), "request_not_held")
        error["message"] = f"Only a held request can be canceled. {error['message']}"
        return json_reply({"error": error}, 409)
    return json_reply(_looked_up(as_it_stands(gate, request), gate.now()))


def outcome(gate: Gate, http: Request, request_id: str) -> Response:
    caller = caller_of(gate, http)
    told = parse_params(Report, parse_object(body_of(http)), form=False)
    found = find_request(gate, request_id, caller.agent.name)
    request = report(gate, found.id, Status(told.status), told.reference, caller.actor)
    if request.paid_again == told.reference:
        message = (
            f"{request.id} was already reported under another reference. "
            "Reviewers are being told that it may have been paid twice."
        )
        return error_reply(409, message, code="paid_twice")
    if not isinstance(request.sender, AgentSender) or request.status != told.status:
        error = state_error(Submitted(request), gate.now(), "request_not_allowed")
        error["message"] = (
            "An outcome can be reported only once, for an `allowed` request that was made with "
            f"`execute: false`. Nothing was changed. {error['message']}"
        )
        return json_reply({"error": error}, 409)
    return json_reply(request_object(request, gate.now()))


def _looked_up(submitted: Submitted, now: int) -> JsonObject:
    shown = submitted_object(submitted, now)
    del shown["joined"]
    return shown


def _reply(submitted: Submitted, now: int) -> Response:
    """A refusal is both the request and an error, so that either way of reading it works."""
    status, shown = submitted.request.status, submitted_object(submitted, now)
    if submitted.withheld:
        http_status, code, message = WITHHELD[submitted.withheld]
        error: JsonObject = {"type": INVALID, "code": code, "message": message}
        return json_reply(shown | {"error": error}, http_status)
    if status is Status.FAILED:
        return json_reply(shown | {"error": failure_error(submitted, now)}, 422)
    if status in REFUSAL_CODES:
        error = state_error(submitted, now, REFUSAL_CODES[status])
        return json_reply(shown | {"error": error}, 403)
    return json_reply(shown, 202 if status.open else 200)


def _limit(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,3}", text) and 1 <= int(text) <= _MAX_PAGE):
        raise InvalidInputError(f"`limit` is a number from 1 to {_MAX_PAGE}.", param="limit")
    return int(text)


def _status(text: str | None) -> Status | None:
    if text is not None and text not in list(Status):
        raise InvalidInputError(
            f"{quoted(text)} is not a status. Use one of: {', '.join(Status)}.", param="status"
        )
    return None if text is None else Status(text)
