"""Thousands of agents and requests at once, and what reading them would cost on DynamoDB."""

import math
from dataclasses import replace
from itertools import accumulate

from chalicelib.domain.ids import make_id
from chalicelib.gate.core import records
from chalicelib.gate.core.ports import Change, Page

_PAGE_BYTES = 1024 * 1024
_KEYS_PER_BATCH = 100
# The names of an item's attributes, and its version.
_OVERHEAD_BYTES = 40


class Metered:
    """A store that ends a page at 1 MB, and counts calls as the DynamoDB adapter makes them."""

    def __init__(self, store):
        self._store = store
        self.round_trips = self.requests_read = 0

    def read(self, keys):
        self.round_trips += math.ceil(len(keys) / _KEYS_PER_BATCH)
        found = self._store.read(keys)
        self.requests_read += sum(key.sort == "request" for key in found)
        return found

    def list(self, listing):
        self.round_trips += 1
        if listing.index and not listing.keys_only:
            keys = self._page(replace(listing, keys_only=True))
            found = self.read([entry.key for entry in keys.entries])
            return Page([found[e.key] for e in keys.entries if e.key in found], keys.more)
        return self._page(listing)

    def commit(self, changes):
        self.round_trips += 1
        return self._store.commit(changes)

    def _page(self, listing):
        page = self._store.list(listing)
        items = page.entries or page.rows
        texts = (each.sort + each.summary if page.entries else each.body for each in items)
        sizes = (
            len(text) + len("".join(each.key)) + len(listing.partition) + _OVERHEAD_BYTES
            for each, text in zip(items, texts, strict=True)
        )
        fit = items[: sum(size <= _PAGE_BYTES for size in accumulate(sizes))]
        if len(fit) == len(items):
            return page
        return Page([], fit[-1].sort, fit) if page.entries else Page(fit, fit[-1].key.sort)


def more_agents(gate, like, names, **changes):
    agent = gate.read(records.agent(like))
    for name in names:
        _store(gate, records.agent(name), replace(agent, name=name, **changes))


def more_requests(gate, like, agents, *, days_ago=0):
    """A copy of a request for each of `agents`, each for a charge and a customer of its own."""
    request, ids = gate.read(records.request(like)), []
    shift = days_ago * 86400
    result = request.result and request.result | {"created": request.created - shift}
    for agent in agents:
        name = make_id("gr", request.created - shift + len(ids) / 1000, gate.random.getrandbits(80))
        charge, customer = f"ch_{name[-24:]}", f"cus_{name[-14:]}"
        copy = replace(
            request,
            id=name,
            agent=agent,
            created=request.created - shift,
            changed_at=request.changed_at - shift,
            action=request.action.model_copy(update={"charge": charge}),
            movement=replace(request.movement, target=charge, customer=customer, filed_as=None),
            result=result and result | {"id": f"re_{name[-24:]}"},
        )
        _store(gate, records.request(name), copy)
        ids.append(name)
    return ids


def _store(gate, ref, value):
    assert gate.store.commit([Change(ref.key, None, records.encode(ref, value, "copied"))])
