"""Most of a cold start is imports, so a first refund may load only what it uses."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.deploy.events import api_event

FIRST_CALL = """
import app, json, sys
reply = app.app(json.loads(sys.argv[1]), None)
print(reply["statusCode"], *sys.modules, file=sys.stderr)
"""
LIBRARIES = (
    *("boto3", "click", "email.policy", "jinja2", "requests", "slack_sdk", "standardwebhooks"),
    *("stripe", "webauthn", "werkzeug.routing"),
)
OUR_OWN = (
    *("cli", "report", "sandbox", "shadow", "policy.describe"),
    *("gate.outbox", "gate.operate", "gate.review", "gate.signin"),
    *("web.console", "web.mcp", "web.native_door", "web.openapi", "web.pages"),
)


def test_a_first_refund_loads_no_page_mail_or_sweeper_and_no_library_of_theirs(world):
    form = {"charge": world.charge, "amount": 100}
    event = api_event("POST", "/v1/refunds", key=world.key, form=form)
    settings = {
        "AWS_ENDPOINT_URL": world.endpoint,
        "PAYONCE_NAME": world.name,
        "PAYONCE_STRIPE_URL": world.standin.url,
    }

    ran = subprocess.run(
        [sys.executable, "-c", FIRST_CALL, json.dumps(event)],
        cwd=Path(__file__).parents[2],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )

    status, *loaded = ran.stderr.split()
    assert (status, world.refunded()) == ("200", 100), ran.stderr
    assert {*LIBRARIES, *(f"chalicelib.{name}" for name in OUR_OWN)} & {*loaded} == set()
