"""Who the reviewers are. Each change has a receipt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import InvalidInputError, NotFoundError
from chalicelib.domain.identity.reviewers import (
    MAX_GROUPS,
    Reviewer,
    Role,
    check_email,
    check_group,
    check_phone,
    reviewer_id,
)
from chalicelib.domain.log.receipts import Actor
from chalicelib.domain.requests.approvals import is_named, needed
from chalicelib.domain.requests.request import Request
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import Email, Occasion
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record_change
from chalicelib.gate.journal.outbox import put_in_outbox
from chalicelib.gate.outbox.throttle import HANDFUL
from chalicelib.gate.query.overview import all_reviewers
from chalicelib.gate.query.review_queue import open_holds


@dataclass(frozen=True, slots=True)
class CatchUp:
    gate: Gate
    holds: Sequence[Request]
    reviewers: Sequence[Reviewer]

    @classmethod
    def read(cls, gate: Gate) -> "CatchUp":
        """These are listings, which a transaction cannot depend on, so they are read before it."""
        return cls(gate, open_holds(gate), all_reviewers(gate))

    def enqueue(self, tx: Transaction, was: Reviewer | None, becomes: Reviewer | None) -> None:
        """Whether each of them is needed is settled when the mail is sent, by the live policy."""
        untold = [(hold, who) for hold in self.holds if (who := self._untold(hold, was, becomes))]
        email = Email(Occasion.HELD, paced=True)
        emails = {hold.id: replace(email, among=tuple(sorted(who))) for hold, who in untold}
        if len(untold) > HANDFUL:
            agents = tuple(sorted({hold.agent for hold, _ in untold}))
            among = tuple(sorted({address for _, who in untold for address in who}))
            emails = {"reviewers/catch-up": replace(email, digest_of=agents, among=among)}
        name, now = f"catch-up/{self.gate.nonce()}", self.gate.now()
        for subject, content in emails.items():
            put_in_outbox(tx, subject, name, content, now, now)

    def _untold(self, hold: Request, was: Reviewer | None, becomes: Reviewer | None) -> set[str]:
        now, changed = self.gate.now(), {r.email for r in (was, becomes) if r}
        others = [reviewer for reviewer in self.reviewers if reviewer.email not in changed]
        before, after = (
            {reviewer.email for reviewer in needed(hold, [*others, *filter(None, [one])], now)}
            for one in (was, becomes)
        )
        if becomes and becomes.gains_on(was):
            after.add(becomes.email)
            if was and any(
                is_named(hold, quorum, becomes, now) and not is_named(hold, quorum, was, now)
                for quorum in hold.verdict.quorums
            ):
                before.discard(becomes.email)
        return after - before


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    role: Role | None = None
    # In place of those that they are in.
    groups: tuple[str, ...] | None = None
    join: tuple[str, ...] = ()
    leave: tuple[str, ...] = ()

    def applied_to(self, reviewer: Reviewer) -> Reviewer:
        kept = reviewer.groups if self.groups is None else self.groups
        joined = {*map(check_group, (*kept, *self.join))}
        groups = tuple(sorted(joined - {*map(check_group, self.leave)}))
        if len(groups) > MAX_GROUPS:
            raise InvalidInputError(f"A reviewer can be in at most {MAX_GROUPS} groups.")
        return replace(reviewer, role=self.role or reviewer.role, groups=groups)


class Phones(Protocol):
    """Text messages for alerts, and for nothing else. Both calls are safe to repeat."""

    def subscribe(self, phone: str) -> None: ...

    def unsubscribe(self, phone: str) -> None: ...


def add_reviewer(
    gate: Gate, address: str, by: Actor, groups: Iterable[str] = (), role: Role | None = None
) -> Reviewer:
    """Add a reviewer. One who exists joins the groups, and takes the role if one is given."""
    new, catch_up = Reviewer(check_email(address), gate.now(), gate.nonce()), CatchUp.read(gate)
    change = Change(role=role, join=tuple(groups))

    def work(tx: Transaction) -> Reviewer:
        was = tx.get(records.reviewer(new.id))
        return _save(tx, was, change.applied_to(was or new), by, catch_up)

    return gate.transact(work)


def set_reviewer(gate: Gate, reviewer: Reviewer, change: Change, by: Actor) -> Reviewer:
    if strange := {*map(check_group, change.leave)} - {*reviewer.groups}:
        theirs = f"only in {', '.join(reviewer.groups)}" if reviewer.groups else "or in any group"
        raise InvalidInputError(f"{reviewer.email} is not in {min(strange)}, {theirs}.")
    catch_up = CatchUp.read(gate)

    def work(tx: Transaction) -> Reviewer:
        was = tx.get(records.reviewer(reviewer.id))
        if was is None:
            raise NotFoundError(f"{reviewer.email} has just been removed.")
        return _save(tx, was, change.applied_to(was), by, catch_up)

    return gate.transact(work)


def find_reviewer(gate: Gate, address: str) -> Reviewer:
    email = check_email(address)
    reviewer = gate.read(records.reviewer(reviewer_id(email)))
    if reviewer is None:
        raise NotFoundError(f"{email} is not a reviewer. See: payonce reviewer list")
    return reviewer


def set_phone(gate: Gate, reviewer: Reviewer, number: str, phones: Phones, by: Actor) -> Reviewer:
    """Change the number for alerts. If this is cut short, none stays subscribed unrecorded."""
    phone = check_phone(number)
    if reviewer.phone != phone:
        release_phone(gate, reviewer, phones)

    def work(tx: Transaction) -> None:
        stored = tx.get(records.reviewer(reviewer.id))
        if stored and reviewer.is_still(stored) and stored.phone != phone:
            tx.put(records.reviewer(reviewer.id), replace(stored, phone=phone))
            record_change(gate, tx, "reviewer.phone_set", {"reviewer": reviewer.email}, by)

    gate.transact(work)
    phones.subscribe(phone)
    return replace(reviewer, phone=phone)


def release_phone(gate: Gate, reviewer: Reviewer, phones: Phones) -> None:
    """An on-call phone may be shared, and then stays subscribed for the others."""
    others = (r for r in gate.each(Reviewer, records.REVIEWERS) if r.id != reviewer.id)
    if reviewer.phone and all(other.phone != reviewer.phone for other in others):
        phones.unsubscribe(reviewer.phone)


def remove_reviewer(gate: Gate, address: str, by: Actor) -> str:
    """Remove a reviewer. Their links, sessions and passkeys end with the same commit."""
    reviewer, catch_up = find_reviewer(gate, address), CatchUp.read(gate)
    ref, access = records.reviewer(reviewer.id), records.access(reviewer.id)

    def work(tx: Transaction) -> None:
        tx.load(ref, access)
        if was := tx.get(ref):
            tx.put(ref, None)
            tx.put(access, None)
            record_change(gate, tx, "reviewer.removed", {"reviewer": reviewer.email}, by)
            catch_up.enqueue(tx, was, None)

    gate.transact(work)
    return reviewer.email


def _save(
    tx: Transaction, was: Reviewer | None, reviewer: Reviewer, by: Actor, catch_up: CatchUp
) -> Reviewer:
    if reviewer != was:
        tx.put(records.reviewer(reviewer.id), reviewer)
        details: JsonObject = {
            "reviewer": reviewer.email,
            "role": reviewer.role.value,
            "groups": [*reviewer.groups],
        }
        event = "reviewer.changed" if was else "reviewer.added"
        record_change(catch_up.gate, tx, event, details, by)
        catch_up.enqueue(tx, was, reviewer)
    return reviewer
