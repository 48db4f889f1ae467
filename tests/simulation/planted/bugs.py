"""The list of planted bugs, and what several of them are made with."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tests.simulation.outside import Mishap, Outside

NO_WORD = (Mishap.SEND_REPLY_LOST, Mishap.ERROR_WITH_EFFECT, Mishap.BLINDNESS)
BUGS = []


class Bug(NamedTuple):
    plant: Callable
    finding: str
    story: Callable
    faults: tuple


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
