"""A store for one page or list, which reads no row and no listing twice."""

from collections.abc import Mapping, Sequence

from chalicelib.gate.core.ports import Change, Key, Listing, Page, Row, Store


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
