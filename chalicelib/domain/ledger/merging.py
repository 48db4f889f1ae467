"""Taking what Stripe shows into a ledger, so that no payment is missed or counted twice."""

from collections.abc import Collection
from dataclasses import replace

from chalicelib.domain.actions import ActionName
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.actions.subject import Made, Seen
from chalicelib.domain.ledger.ledger import Ledger
from chalicelib.domain.requests.entry import Entry, ticket_marks
from chalicelib.domain.requests.status import Status
from chalicelib.domain.text import DAY

_CLOCK_SKEW_SECONDS = 30


def merged(ledger: Ledger, seen: Seen, ticket_keys: Collection[str], now: int) -> Ledger:
    if not (seen.made or ledger.disputes or any(seen.disputes.values())):
        return ledger
    merger = _Merger(ledger, ticket_keys)
    # A tag is proof and an amount is only a guess, so what is tagged is matched first.
    for made in sorted(seen.made, key=lambda made: (made.request_id is None, made.created)):
        merger.take(made)
    opened = {charge: now for charge, is_open in seen.disputes.items() if is_open}
    still_open = {c: at for c, at in ledger.disputes.items() if seen.disputes.get(c, True)}
    return replace(ledger, entries=tuple(merger.entries.values()), disputes=opened | still_open)


class _Merger:
    def __init__(self, ledger: Ledger, ticket_keys: Collection[str]) -> None:
        self.entries = {entry.id: entry for entry in ledger.entries}
        self._ticket_keys, self._tallied_until = ticket_keys, ledger.tallied_until
        # For each of Stripe's objects, the id of the entry that it is, or is a part of.
        self._owners = {
            stripe_id: entry.id
            for entry in ledger.entries
            for stripe_id in (entry.stripe_id, entry.refund_id)
            if stripe_id
        }
        # Those that may yet turn out to own one.
        self._unproven = [entry.id for entry in ledger.entries if _lacks_an_id(entry)]

    def take(self, made: Made) -> None:
        tagged = self.entries.get(made.request_id or "")
        if owner := self._owners.get(made.id):
            entry = _brought_up_to_date(self.entries[owner], made)
        elif tagged and not tagged.stripe_id:
            entry = _proven(tagged, made)
        elif not made.request_id and (likely := self._likely_owner(made)):
            own = likely.action == made.action
            entry = _proven(likely, made) if own else replace(likely, refund_id=made.id)
        elif made.created > self._tallied_until:
            entry = Entry(
                id=made.request_id if made.request_id and not tagged else made.id,
                action=ActionName.of(made.action),
                target=made.target,
                money=made.money,
                status=Status.FAILED if made.failed else Status.EXECUTED,
                at=made.created,
                stripe_id=made.id,
                split=made.split,
                tickets=ticket_marks(made.metadata, self._ticket_keys),
            )
        else:
            return
        self.entries[entry.id], self._owners[made.id] = entry, entry.id

    def _likely_owner(self, made: Made) -> Entry | None:
        """What the gate did not send has no tag, and nor has a credit note's refund."""
        candidates = (self.entries[name] for name in self._unproven if not made.failed)
        near = [entry for entry in candidates if abs(made.created - entry.at) < DAY]
        notes = (entry for entry in near if _could_have_refunded(entry, made))
        return next(notes, None) or next((e for e in near if _could_be(e, made)), None)


def _lacks_an_id(entry: Entry) -> bool:
    return not entry.stripe_id or bool(entry.parts.refunded and not entry.refund_id)


def _proven(entry: Entry, made: Made) -> Entry:
    status = Status.FAILED if made.failed else Status.EXECUTED
    # Its own worker, or the sweeper, ends an attempt that is in flight.
    status = entry.status if entry.status.in_flight else status
    return replace(entry, status=status, at=max(entry.at, made.created), stripe_id=made.id)


def _brought_up_to_date(entry: Entry, made: Made) -> Entry:
    """Merge two sightings of one payment. A failure wins, since Stripe never undoes one."""
    if made.id == entry.refund_id:
        return replace(entry, refund_failed=True) if made.failed else entry
    if made.failed:
        return replace(entry, status=Status.FAILED)
    # A credit note by hand may have been known only by its credit, or without its charge.
    fuller = made.split and not entry.parts.charge and made.money.amount >= entry.money.amount
    if entry.outside and fuller:
        return replace(entry, money=made.money, split=made.split)
    return entry


def _could_be(entry: Entry, made: Made) -> bool:
    return (
        entry.stripe_id is None
        and entry.status in (Status.ALLOWED, Status.EXECUTED)
        and (entry.action, entry.money) == (made.action, made.money)
        and entry.action.kind.same_target(entry.target, made.target)
    )


def _could_have_refunded(note: Entry, made: Made) -> bool:
    """A refund from before a note in flight was sent is another refund."""
    sent_before = note.status.in_flight and made.created >= note.at - _CLOCK_SKEW_SECONDS
    return (
        note.refund_id is None
        and (note.status in (Status.ALLOWED, Status.EXECUTED) or sent_before)
        and (made.action, made.target) == (Refund.name, note.parts.charge)
        and made.money.amount == note.parts.refunded
    )
