"""A World that has opened what a release stored. The keys in the fixtures are dummies."""

import json
from contextlib import closing

import pytest

from chalicelib.adapters.policy_files import load_policies
from chalicelib.gate.migrations.table import migrate
from chalicelib.gate.operate import admin
from tests.compatibility.record import RELEASES, VERSION, read_items, read_lines, record
from tests.compatibility.story import Webhooks
from tests.support.slack import InSlack
from tests.support.world import OPERATOR, World


@pytest.fixture(scope="session")
def fresh(moto, tmp_path_factory):
    """What this code would record."""
    record(folder := tmp_path_factory.mktemp("release"), moto)
    return folder


@pytest.fixture(params=sorted({VERSION, *(path.name for path in RELEASES.iterdir())}))
def release(request):
    kept = RELEASES / request.param
    return kept if kept.exists() else request.getfixturevalue("fresh")


@pytest.fixture
def scene(release):
    return json.loads((release / "scene.json").read_text())


@pytest.fixture
def items(release):
    return read_items(release)


@pytest.fixture
def world(moto, tmp_path):
    """On SQLite whatever the suite is on, since its table is about to be replaced."""
    with World(moto, tmp_path, on_dynamodb=False) as made:
        yield made


@pytest.fixture
def opened(world, release, scene, items):
    """As it was left, which may be frozen."""
    world.load(items)
    secrets = type(world.gate.secrets())(**scene["secrets"])
    world.gate.stripe._secrets = lambda: secrets
    policies = load_policies(release / "policies")
    world.change_gate(secrets=lambda: secrets, policies=policies, webhooks=Webhooks())
    world.books.objects.update({made["id"]: made for made in read_lines(release / "stripe.jsonl")})
    world.key, world.charge = scene["agent_key"], scene["charge"]
    world.clock.advance(scene["now"] - world.gate.now())
    if "slack_messages" not in scene:
        yield world
        return
    world.slack = InSlack(world)
    world.slack.messages.update(scene["slack_messages"])
    with closing(world.slack.server):
        yield world


@pytest.fixture
def upgraded(opened):
    migrate(opened.gate)
    admin.set_freeze(opened.gate, False, OPERATOR)
    return opened
