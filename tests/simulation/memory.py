"""The store in a dictionary, with indexes that can be read as they were a while ago."""

import math
from collections import defaultdict

from chalicelib.gate.core.ports import MAX_CHANGES, Effect, Entry, Index, Page, Row


class MemoryStore:
    def __init__(self, now=lambda: 0, rows=()):
        self.rows = {}
        self._now = now
        self._partitions = defaultdict(dict)
        # By index and partition: sort key -> [the row's key, listed from, until, summary].
        self._indexes = defaultdict(dict)
        for row in rows:
            self._write(row.key, row, -math.inf)

    def read(self, keys):
        return {key: self.rows[key] for key in keys if key in self.rows}

    def list(self, listing, lag=0):
        if listing.index is None:
            keys = self._partitions[listing.partition]
        else:
            then, entries = self._now() - lag, self._indexes[listing.index, listing.partition]
            keys = {
                sort: key for sort, (key, since, to, _) in entries.items() if since <= then < to
            }
        low, high = listing.after, listing.until
        if listing.descending:
            low, high = high, low
        found = [
            sort
            for sort in sorted(keys, reverse=listing.descending)
            if sort != listing.after and (low or sort) <= sort <= (high or sort)
        ]
        page = found[: listing.limit]
        more = page[-1] if len(found) > len(page) else None
        if listing.keys_only:
            return Page(
                [], more, [Entry(keys[sort], sort, self._summary(listing, sort)) for sort in page]
            )
        return Page([self.rows[keys[sort]] for sort in page if keys[sort] in self.rows], more)

    def _summary(self, listing, sort):
        return self._indexes[listing.index, listing.partition][sort][3] if listing.index else ""

    def commit(self, changes):
        assert len({change.key for change in changes}) == len(changes) <= MAX_CHANGES
        for change in changes:
            row = self.rows.get(change.key)
            if (row and row.version) != change.expected_version:
                return False
        for change in changes:
            if change.effect is not Effect.CHECK:
                row = change.effect if isinstance(change.effect, Row) else None
                self._write(change.key, row, self._now())
        return True

    def _write(self, key, row, now):
        old = self.rows.pop(key, None)
        self._partitions[key.partition].pop(key.sort, None)
        before, after = old.places if old else {}, row.places if row else {}
        for index, place in before.items():
            if after.get(index) != place:
                self._indexes[index, place.partition][place.sort][2] = now
        for index, place in after.items():
            if before.get(index) != place:
                self._indexes[index, place.partition][place.sort] = [key, now, math.inf, ""]
            if index is Index.SUMMARY:
                self._indexes[index, place.partition][place.sort][3] = row.summary
        if row:
            self.rows[key] = row
            self._partitions[key.partition][key.sort] = key
