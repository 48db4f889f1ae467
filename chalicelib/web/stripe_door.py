"""The Stripe-compatible routes: an agent's Stripe library needs only a new host and key."""

import re

from werkzeug import Request, Response

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.identity.agents import Mode
from chalicelib.domain.requests.status import Status
from chalicelib.domain.stripe.objects import API_VERSION, StripeCall
from chalicelib.gate.core.context import Gate
from chalicelib.gate.inbound.observe import may_relay
from chalicelib.gate.pay.callers import check_may_read
from chalicelib.gate.pay.lookups import Submitted
from chalicelib.gate.pay.submit import Ask, KeyReusedError, submit
from chalicelib.gate.stripe.reads import fetch_for_agent, result_as_asked
from chalicelib.web.incoming import account_of, identify
from chalicelib.web.relay import relay
from chalicelib.web.replies import (
    REFUSAL_CODES,
    HttpError,
    error_reply,
    failure_error,
    json_reply,
    state_error,
    submitted_object,
    tagged,
)
from chalicelib.web.stripe_calls import api_version_of, ask_in, check_read


def read(gate: Gate, http: Request) -> Response:
    caller = identify(gate, http)
    check_may_read(gate, caller)
    if caller.agent.mode is Mode.OBSERVE:
        return relay(gate, http, caller).reply
    policy = gate.policies.for_agent(caller.agent.policy)
    path = check_read(http, policy)
    query = http.query_string.decode("latin-1")
    if not re.fullmatch(r"[!-\"$-~]*", query):
        raise InvalidInputError("Percent-encode the query string.")
    reply = fetch_for_agent(
        gate.on_account(account_of(http)),
        StripeCall("GET", path, query, api_version_of(http) or API_VERSION),
    )
    if not (reply.ok or reply.error):
        raise HttpError(502, f"Stripe answered {reply.status}. Try again.")
    retry = reply.status == 429 or reply.status >= 500
    expanded = any(name.startswith("expand") for name in http.args)
    return json_reply(
        policy.within_reads(reply.body) if expanded else reply.body, reply.status, retry=retry
    )


def write(gate: Gate, http: Request) -> Response:
    caller = identify(gate, http, keyed=True)
    if may_relay(gate, caller):
        return relay(gate, http, caller).reply
    ask = ask_in(http, gate.policies.for_agent(caller.agent.policy))
    try:
        submitted = submit(gate, caller, ask)
    except KeyReusedError as error:
        return error_reply(400, str(error), kind="idempotency_error")
    return tagged(_reply(gate, submitted, ask), submitted)


def _reply(gate: Gate, submitted: Submitted, ask: Ask) -> Response:
    """Stripe's libraries take any 2xx for success, so only `executed` gets one."""
    request, now = submitted.request, gate.now()
    if request.status is Status.EXECUTED:
        # A request that a person resolved may have no object of Stripe's to show.
        result = result_as_asked(gate, request, ask.api_version, ask.route)
        return json_reply(result or submitted_object(submitted, now))
    if request.status is Status.FAILED:
        # A refusal of the gate's own key must not read as one of the agent's.
        refusal = request.refusal
        status = refusal.status if refusal and not refusal.refuses_key else 402
        return json_reply({"error": failure_error(submitted, now)}, status)
    if request.status is Status.HELD:
        return json_reply({"error": state_error(submitted, now, "approval_required")}, 400)
    if request.status.in_flight:
        error = state_error(submitted, now, "idempotency_key_in_use")
        return json_reply({"error": error}, 409, retry=True)
    return json_reply({"error": state_error(submitted, now, REFUSAL_CODES[request.status])}, 403)
