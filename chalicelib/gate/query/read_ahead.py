"""Reading together the rows that a page or a command would otherwise read one by one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chalicelib.domain.identity.reviewers import Reviewer
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Change, Key, Listing, Page, Row, Store
from chalicelib.gate.core.records import Ref


class RememberingStore:
    """Caches reads until the next commit, so whoever lost a race reads afresh."""

    def __init__(self, store: Store, along: Sequence[Key] = ()) -> None:
        """The rows at `along` come with the first that are read."""
        self._store = store
        self._along = along
        self._rows: dict[Key, Row | None] = {}
        self._pages: dict[Listing, Page] = {}

    def read(self, keys: Sequence[Key]) -> Mapping[Key, Row]:
        if wanted := [key for key in dict.fromkeys([*keys, *self._along]) if key not in self._rows]:
            found, self._along = self._store.read(wanted), ()
            self._rows |= {key: found.get(key) for key in wanted}
        return {key: row for key in keys if (row := self._rows[key])}

    def list(self, listing: Listing) -> Page:
        if listing not in self._pages:
            self._pages[listing] = page = self._store.list(listing)
            self._rows |= {row.key: row for row in page.rows}
        return self._pages[listing]

    def commit(self, changes: Sequence[Change]) -> bool:
        self._rows, self._pages = {}, {}
        return self._store.commit(changes)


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
