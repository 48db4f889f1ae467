"""After an upgrade from format 2: filing recent requests in their parties' ledgers.

Nothing is judged until that is done. Whoever needs it does a part, so it ends even with no sweeper.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from chalicelib.domain.ids import make_id
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.status import Status
from chalicelib.domain.windows.periods import LEDGER_SECONDS, LONGEST_HOLD_SECONDS, REOPENED_SECONDS
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.readable import unless_unreadable
from chalicelib.gate.core.state import Refiling
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal import ledgers
from chalicelib.gate.query.requests import Filter, list_stored

# First the recent ones of any status, and then those of any age that still have no outcome.
_PASSES = (None, *(status for status in Status if status.unsettled))
# A hold, and then its open window, keep the payment that it repeated in reach.
_RECENT_SECONDS = LEDGER_SECONDS + LONGEST_HOLD_SECONDS + REOPENED_SECONDS
# Each has up to four rows in a commit.
_AT_ONCE = 24


def refile(gate: Gate) -> bool:
    """Go on for as long as there is time. Returns whether it is done."""
    reached = gate.read(records.REFILING) or Refiling()
    while not reached.done and gate.time_left() > 0:
        status = _PASSES[reached.passes]
        # Newest first, so that a hold is in its ledger before the payments that it keeps there.
        listed = list_stored(
            gate.for_showing(),
            Filter(status=status),
            after=reached.after,
            until=None if status else make_id("gr", gate.now() - _RECENT_SECONDS, 0),
            page=_AT_ONCE,
        )
        ids = [request.id for request in islice(listed, _AT_ONCE)]
        reached = gate.with_at_least(1).transact(partial(_file, gate, reached, ids))
    return reached.done


def _file(gate: Gate, start: Refiling, ids: Sequence[str], tx: Transaction) -> Refiling:
    tx.load(records.REFILING, *map(records.request, ids))
    if (reached := tx.get(records.REFILING) or Refiling()) != start:
        return reached
    requests = [tx.require(records.request(name)) for name in ids]
    owners = (ref for request in requests for ref in ledgers.owners(request.movement))
    tx.load(*map(ledgers.ledger_of, requests), *owners)
    for request in requests:
        with unless_unreadable():
            _file_one(tx, request, gate.now())
    passes = start.passes + (len(ids) < _AT_ONCE)
    reached = Refiling(passes, ids[-1] if passes == start.passes else None, passes == len(_PASSES))
    tx.put(records.REFILING, reached)
    return reached


def _file_one(tx: Transaction, request: Request, now: int) -> None:
    if request.status.unpaid and not request.result:
        was = Status.HELD if request.hold else None
        ledgers.keep_window_open(tx, request, was, request.changed_at)
    if request.hold or request.status is not Status.DENIED:
        ledgers.file(tx, request, now)
        ledgers.note_owners(tx, request.movement)
        ledgers.mark_reviewed(tx, request, until=request.changed_at)
