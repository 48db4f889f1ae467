"""A quick run of the simulator, and proof that its auditor finds a broken gate."""

import ast
import logging
from pathlib import Path

import pytest

from chalicelib.domain.actions.names import ACTIONS
from tests.simulation import auditor
from tests.simulation.history import Run
from tests.simulation.outside import Mishap
from tests.simulation.planted import BUGS
from tests.simulation.stories import STORIES
from tests.simulation.trial import trial

EVERYDAY_ACTIONS = {"refund", "credit", "payout", "transfer", "payment", "card"}
# Each reaches a corner of the gate or of the auditor. A change to the dice makes them ordinary.
RARE = [20091, 118887]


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


@pytest.mark.parametrize("seed", RARE)
def test_the_promises_hold_in_a_history_that_only_a_long_run_meets(seed):
    assert trial(seed)[1] == []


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


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.plant.__name__}-{bug.story.__name__}")
def test_the_auditor_finds_the_loss(monkeypatch, bug):
    bug.plant(monkeypatch)

    def shows(seed):
        return any(bug.finding in found for found in trial(seed, bug.faults, bug.story)[1])

    seed = next(filter(shows, range(1500)), None)
    monkeypatch.undo()

    assert seed is not None
    assert not shows(seed)
