"""Keeping a summary of each day, by following the sealed log. No request's commit waits on it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from itertools import islice

from chalicelib.domain.log.receipts import ReceiptLink
from chalicelib.gate.core import records, summary_records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import MAX_CHANGES
from chalicelib.gate.core.summary_records import Cursor, DaySummary
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.query.reports import summary_zone
from chalicelib.gate.query.stories import Unreadable, policies_by_digest, read_blocks, stories_at
from chalicelib.policy.policy import Policy
from chalicelib.report.evidence import ends_first_hold
from chalicelib.report.figures import Figures
from chalicelib.report.fold import Fold
from chalicelib.report.repeats import likeness
from chalicelib.report.story import Story

_RECEIPTS_AT_ONCE = 300
# A commit holds at most 4 MB, and these rows can be large. One receipt can add three days.
_DAYS_AT_ONCE = 8
_AGENTS_AT_ONCE = 8
_REPEATS_AT_ONCE = MAX_CHANGES - _DAYS_AT_ONCE - _AGENTS_AT_ONCE - 4


def summarize(gate: Gate) -> None:
    """Add new receipts to each day's figures. The cursor commits too, so each counts once."""
    work = partial(_count_some, gate, summary_zone(gate), policies_by_digest(gate))
    while gate.time_left() > 0 and gate.transact(work):
        pass


def _count_some(
    gate: Gate, zone: tzinfo, policy: Callable[[str], Policy | None], tx: Transaction
) -> bool:
    """Whether the log has more."""
    ref = summary_records.cursor(zone)
    tx.load(ref, records.LOG_HEAD)
    cursor, head = tx.get(ref) or Cursor(), tx.peek(records.LOG_HEAD)
    if head is None or cursor.block > head.block:
        return False
    ahead = list(islice(_ahead(gate, cursor, head.block), _RECEIPTS_AT_ONCE))
    read = stories_at(gate, [link for link, _, _ in ahead if link])
    stories = [next(read) if link else Unreadable() for link, _, _ in ahead]

    # Only the cursor's holder writes these rows, so the cursor's version guards them all.
    whole = [story for story in stories if isinstance(story, Story)]
    repeats = {name: summary_records.repeat(zone, name) for name in map(likeness, whole)}
    agents = (story.first.agent for story in whole if ends_first_hold(story))
    released = {agent: summary_records.released(zone, agent) for agent in agents}
    tx.load(*repeats.values(), *released.values())
    fold = Fold(
        zone,
        policy,
        {name: found for name, at in repeats.items() if (found := tx.peek(at))},
        {name: known for name, at in released.items() if (known := tx.peek(at))},
    )

    changed_repeats, changed_agents = set(), set()
    for story, (_, block, place) in zip(stories, ahead, strict=True):
        unreadable = cursor.unreadable + isinstance(story, Unreadable)
        cursor = replace(cursor, block=block, place=place, unreadable=unreadable)
        if isinstance(story, Story):
            fold.take(story)
            cursor = replace(cursor, reached=story.last.created)
            if fold.repeats.get(name := likeness(story)) != tx.peek(repeats[name]):
                changed_repeats.add(name)
            if ends_first_hold(story) and story.first.agent in fold.released:
                changed_agents.add(story.first.agent)
        if (
            len(fold.days) >= _DAYS_AT_ONCE
            or len(changed_agents) >= _AGENTS_AT_ONCE
            or len(changed_repeats) >= _REPEATS_AT_ONCE
        ):
            break

    for name in sorted(changed_repeats):
        tx.put(repeats[name], fold.repeats.get(name))
    for agent in sorted(changed_agents):
        tx.put(released[agent], fold.released[agent])
    _add_days(tx, fold)
    tx.put(ref, cursor)
    return cursor.block <= head.block


def _ahead(gate: Gate, cursor: Cursor, head: int) -> Iterator[tuple[ReceiptLink | None, int, int]]:
    """Each next receipt, with the block and the place after it. None stands for a lost block."""
    for number, block in enumerate(read_blocks(gate, cursor.block, head), cursor.block):
        start = cursor.place if number == cursor.block else 0
        *most, last = (block.receipts[start:] if block else ()) or (None,)
        yield from ((link, number, place) for place, link in enumerate(most, start + 1))
        yield last, number + 1, 0


def _add_days(tx: Transaction, fold: Fold) -> None:
    refs = {day: summary_records.day(fold.zone, day) for day in fold.days}
    tx.load(*refs.values())
    for day, ref in refs.items():
        figures = Figures((tx.peek(ref) or DaySummary()).lines)
        figures.absorb(fold.days[day])
        tx.put(ref, DaySummary(figures.lines))
