"""A quick run of the simulator, and proof that its auditor finds a broken gate."""

import ast
import json
import logging
from pathlib import Path

import pytest

from chalicelib.domain.actions.base import ACTIONS
from tests.simulation import auditor
from tests.simulation.history import Run
from tests.simulation.outside import Mishap
from tests.simulation.planted import BUGS
from tests.simulation.planted.bugs import SEEDS_FILE
from tests.simulation.stories import STORIES
from tests.simulation.trial import trial

SEEDS = json.loads(SEEDS_FILE.read_text())
EVERYDAY_ACTIONS = {"refund", "credit", "payout", "transfer", "payment", "card"}


@pytest.fixture(autouse=True)
def quiet():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger("payonce"), "propagate", False)
        patch.setattr(logging.getLogger("payonce"), "handlers", [])
        yield


def test_the_promises_hold_for_every_action_under_every_fault():
    """A hundred histories, and then only those whose opening has what is still missing."""
    missing = {*Mishap, *STORIES, *ACTIONS}
    for seed in range(5000):
        if seed < 100 or (missing and missing & _opening(seed)):
            run, findings = trial(seed)
            assert not findings, f"python -m tests.simulation --replay {seed}"
            missing -= {*run.struck, run.story, *run.actions_made()}

    assert not missing


def _opening(seed):
    run = Run(seed)
    run.story(run)
    faults = {*run.chances} if run.connection else {*run.chances} - {Mishap.ENDPOINT_FAILS}
    actions = {errand["action"] for errand in run.own_errands} or EVERYDAY_ACTIONS
    return {*faults, run.story, *actions}


@pytest.mark.parametrize("story", STORIES)
def test_a_seed_replays_its_history_exactly(story):
    first, again = (trial(7, story=story)[0].witness.evidence for _ in range(2))

    assert first.commits and first == again


@pytest.mark.parametrize(
    "module", sorted(Path(auditor.__file__).parent.glob("*.py")), ids=lambda path: path.stem
)
def test_the_auditor_shares_no_code_with_the_gate(module):
    nodes = list(ast.walk(ast.parse(module.read_text())))
    # Level 1 is another part of the auditor.
    imported = {n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.level != 1}
    imported |= {n.name for node in nodes if isinstance(node, ast.Import) for n in node.names}

    assert imported <= {"collections", "hashlib", "itertools", "json", "operator", "re", "typing"}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_the_auditor_finds_the_loss(bug):
    """A change to the gate can make a stored seed miss. Then others are tried, which is slower."""
    seed = bug.first_seed([SEEDS[bug.name], *range(1500)])

    assert seed is not None
    assert not bug.shows(seed)


def test_each_planted_bug_has_a_stored_seed():
    assert {*SEEDS} == {bug.name for bug in BUGS}, "python -m tests.simulation --store-seeds"
