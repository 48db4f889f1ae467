"""Reading together the rows that a page or a command would otherwise read one by one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from chalicelib.domain.identity.reviewers import Reviewer
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.remembered import RememberingStore


def for_a_page(gate: Gate) -> Gate:
    return _remembering(gate, [records.SETTINGS, records.FREEZE, records.MIGRATION])


def for_reviewers(gate: Gate, reviewers: Iterable[Reviewer]) -> Gate:
    return _remembering(gate, (records.access(reviewer.id) for reviewer in reviewers))


def for_requests(gate: Gate, ids: Iterable[str]) -> Gate:
    refs = [*map(records.request, ids)]
    return _remembering(gate, refs) if refs[1:] else gate


def for_the_queue(gate: Gate, ids: Iterable[str], agents: set[str], offered: set[str]) -> Gate:
    """`offered` are the agents that have a list, from which holds may have been left out."""
    refs: list[Ref[Any]] = [*map(records.request, ids), *map(records.agent, sorted(agents))]
    return _remembering(gate, [*refs, *map(records.left_out, sorted(offered))])


def _remembering(gate: Gate, refs: Iterable[Ref[Any]]) -> Gate:
    return replace(gate, store=RememberingStore(gate.store, [ref.key for ref in refs]))
