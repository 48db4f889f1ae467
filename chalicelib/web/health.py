"""GET /v1/gate/health: whether this gate could take a request and tell a reviewer about it."""

from werkzeug import Request, Response

from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.migrated import require_migrated
from chalicelib.gate.core.urls import public_url
from chalicelib.web.replies import error_reply, json_reply


def check(gate: Gate, http: Request) -> Response:
    gate.secrets()
    require_migrated(gate)
    if public_url(gate) is None:
        message = "The gate does not know its public URL, so reviewers cannot be sent links."
        return error_reply(503, message, kind="api_error")
    return json_reply({"status": "ok"})
