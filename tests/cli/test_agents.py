import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

from chalicelib.cli.commands.agents import snippets
from chalicelib.gate.core.state import Settings
from chalicelib.gate.operate import admin
from chalicelib.sandbox.aws import SENDER
from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.loopback import Server
from chalicelib.web.app import WebApp
from tests.support.clients import share_clients
from tests.support.command import payonce
from tests.support.world import OPERATOR, PUBLIC_URL

SDKS = Path(__file__).parent.parent / "sdks"


@pytest.fixture
def world(world, monkeypatch):
    """Commands go by the real clock."""
    share_clients(monkeypatch)
    world.clock.advance(time.time() - world.clock.now())
    return world


def agents(world):
    return {agent["name"]: agent for agent in payonce("agent", "list", "--json", world=world).json}


def works(world, key):
    return world.call("GET", "/v1/gate/requests", as_agent=key).status_code == 200


def test_a_new_agents_key_works_and_is_never_shown_again(world):
    added = payonce("agent", "add", "support", "--json", world=world).json

    assert world.refund(as_agent=added["key"]).status_code == 200
    assert (added["policy"], added["mode"], added["url"]) == ("default", "enforce", PUBLIC_URL)
    listed = payonce("agent", "list", world=world).out
    assert re.search(r"support +default +enforce +active", listed)
    assert added["key"][-64:] not in f"{listed}{agents(world)}{world.table_text()}"


@pytest.mark.parametrize("tool", ["Python", "Node", "curl"])
def test_the_lines_that_it_prints_work_as_pasted(world, tool):
    if tool == "Node" and not (SDKS / "node_modules").is_dir():
        pytest.skip("stripe-node is not installed in tests/sdks")
    if tool == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    server = Server().serve(WebApp(world.gate), threads=1)
    admin.configure(world.gate, Settings(SENDER, server.url), OPERATOR)

    out = payonce("agent", "add", "support", world=world).out

    export, lines = re.search("export .*", out)[0], dedent(out.split(f"{tool}:\n\n")[1])
    lines, charge = dedent(lines.split("\n\n")[0]), world.charge
    command = {
        "Python": [
            *(sys.executable, "-c"),
            f"import os, stripe\n{lines}\nprint(stripe.Refund.create(charge='{charge}', amount=5))",
        ],
        "Node": [
            *("node", "-e"),
            f"const Stripe = require('stripe'); {lines} "
            f"stripe.refunds.create({{charge: '{charge}', amount: 5}}).then(console.log)",
        ],
        "curl": ["sh", "-c", f"{lines.strip()} --fail"],
    }[tool]
    done = subprocess.run(
        ["sh", "-c", f'{export}; exec "$@"', "sh", *command],
        cwd=SDKS,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    server.close()
    assert done.returncode == 0 and "object" in done.stdout, done.stderr
    assert world.refunded() == (0 if tool == "curl" else 5)


def test_on_aws_node_needs_only_the_host():
    assert snippets(PUBLIC_URL)["Node"].endswith('{ host: "gate.example" });')


def test_before_the_first_deploy_the_key_is_still_shown(world):
    admin.configure(world.gate, Settings(SENDER), OPERATOR)

    out = payonce("agent", "add", "support", world=world).out

    assert works(world, re.search(r"pok_\S+", out)[0]) and "no URL yet" in out


def test_setting_a_policy_changes_the_next_decision(world):
    ran = payonce("agent", "set", AGENT, "--policy", "approve-everything", world=world)

    assert ran.code == 0
    assert (world.submit(amount=100).json["status"], world.refunded()) == ("held", 0)


def test_the_teams_policies_are_found_in_the_folder(world, tmp_path, monkeypatch):
    for name in (".chalice", "policies"):
        (tmp_path / name).mkdir()
    (tmp_path / "policies" / "team.json").write_text('{"version": 1, "extends": "default"}')
    monkeypatch.chdir(tmp_path)

    assert payonce("agent", "add", "support", "--policy", "team", world=world).code == 0

    assert agents(world)["support"]["policy"] == "team"


def test_rotating_ends_the_old_key_and_keeps_holds(world):
    held = world.held()

    new = payonce("agent", "rotate", AGENT, "--json", world=world).json["key"]

    assert (works(world, world.key), works(world, new)) == (False, True)
    assert world.request(held, as_agent=new)["status"] == "held"


def test_with_grace_the_old_key_works_for_that_long(world):
    new = payonce("agent", "rotate", AGENT, "--grace", "1h", "--json", world=world).json["key"]
    assert works(world, world.key)

    world.clock.advance(3600 + 120)

    assert (works(world, world.key), works(world, new)) == (False, True)


def test_revoking_ends_the_key_the_holds_and_the_name(world):
    held = world.held()

    ran = payonce("agent", "revoke", AGENT, "--json", world=world)

    assert (ran.json["holds_canceled"], world.status(held)) == (1, "canceled")
    assert not works(world, world.key)
    assert agents(world)[AGENT]["state"] == "revoked"
    for verb in ("add", "rotate"):
        again = payonce("agent", verb, AGENT, world=world)
        assert again.code == 2 and "was revoked" in again.err and "pok_" not in again.out


def test_a_mistake_is_named_and_changes_nothing(world):
    before = agents(world)
    for arguments, message in {
        ("add", AGENT): "already exists",
        ("add", "Billing Agent"): "name",
        ("add", "support", "--policy", "defualt"): "Did you mean `default`?",
        ("add", "support", "--mode", "lenient"): "lenient",
        ("set", AGENT): "Say what to change",
        ("set", "nobody", "--policy", "default"): "no agent named nobody",
        ("rotate", AGENT, "--grace", "soon"): "--grace",
        ("revoke", "nobody"): "no agent named nobody",
    }.items():
        ran = payonce("agent", *arguments, world=world)
        assert (ran.code, ran.out) == (2, "") and message in ran.err, arguments
    assert agents(world) == before


def test_a_gate_that_is_not_there_is_reported_as_json_too(moto):
    ran = payonce("agent", "list", "--json", AWS_ENDPOINT_URL=moto, PAYONCE_NAME="payonce-none")

    assert ran.code == 1
    assert "Check PAYONCE_NAME and the region" in ran.json["error"]["message"]
