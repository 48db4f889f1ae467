"""The list of planted bugs, and what several of them are made with."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.simulation.outside import Mishap, Outside
from tests.simulation.trial import trial

NO_WORD = (Mishap.SEND_REPLY_LOST, Mishap.ERROR_WITH_EFFECT, Mishap.BLINDNESS)
BUGS = []
SEEDS_FILE = Path(__file__).with_name("seeds.json")


class Bug(NamedTuple):
    plant: Callable
    finding: str
    story: Callable
    faults: tuple

    @property
    def name(self):
        return f"{self.plant.__name__}-{self.story.__name__}"

    def shows(self, seed):
        return any(self.finding in found for found in trial(seed, self.faults, self.story)[1])

    def first_seed(self, seeds):
        """Of a history in which the auditor finds it, once it is planted."""
        with pytest.MonkeyPatch.context() as monkeypatch:
            self.plant(monkeypatch)
            return next(filter(self.shows, seeds), None)


def store_seeds():
    logging.disable()
    seeds = {bug.name: bug.first_seed(range(1500)) for bug in BUGS}
    SEEDS_FILE.write_text(json.dumps(seeds, indent=2, sort_keys=True) + "\n")
    return None in seeds.values()


def found(finding, story, *faults):
    """What the auditor must say, in which story. Only these faults are on, and often."""

    def listing(plant):
        BUGS.append(Bug(plant, finding, story, faults))
        return plant

    return listing


def unconditional(monkeypatch, *prefixes, sort=()):
    """A commit goes ahead over these rows, whatever has become of them since they were read."""
    land = Outside._land

    def land_anyway(outside, changes):
        rows = outside._run.store.rows
        return land(
            outside,
            [
                replace(change, expected_version=getattr(rows.get(change.key), "version", None))
                if change.key.partition.startswith(prefixes) or change.key.sort.startswith(sort)
                else change
                for change in changes
            ],
        )

    monkeypatch.setattr(Outside, "_land", land_anyway)
