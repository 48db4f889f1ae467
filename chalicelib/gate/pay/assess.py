"""From an action and Stripe's facts to a verdict, for a request, an approval or a late send."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from chalicelib.domain.actions import Action
from chalicelib.domain.actions.subject import Movement, Subject
from chalicelib.domain.identity.agents import Agent, Mode
from chalicelib.domain.ledger.ledger import Ledger
from chalicelib.domain.ledger.matcher import Matcher, same_target, same_to_customer
from chalicelib.domain.ledger.merging import merged
from chalicelib.domain.ledger.precedent import Precedent, amount_refunded, find_precedent
from chalicelib.domain.money import Money, Total
from chalicelib.domain.requests.entry import Entry, Ground, ticket_marks, tickets_in
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.reviews import Related, ReviewSnapshot
from chalicelib.domain.requests.status import Status
from chalicelib.domain.requests.verdict import Decision, FactValue, Quorum, Reason, Verdict
from chalicelib.domain.windows.periods import CUSTOMER_SECONDS, LEDGER_SECONDS, REJECTION_SECONDS
from chalicelib.domain.windows.usage import Usage
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.migrated import require_migrated
from chalicelib.gate.core.permission import is_stopped
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.state import KnownPayee, LikeHolds
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.ledgers import ledger_for, owners, take_in
from chalicelib.gate.pay.budgets import budget_facts, budget_reads
from chalicelib.gate.query.overview import policy_of
from chalicelib.gate.stripe.charged import wants_charged, with_charged
from chalicelib.gate.stripe.reads import look_up
from chalicelib.policy.decide import decide
from chalicelib.policy.facts import (
    BUDGETS,
    CHARGED,
    FACTS,
    GROUNDS,
    SETTLED_ON_ARRIVAL,
    Situation,
    gather,
    is_limit,
)
from chalicelib.policy.policy import Policy

# The facts that can change while a hold waits, and need no word from Stripe.
_GATES_OWN_FACTS = (
    *("agent.", "budgets.", "limits.", "now.", "payee.", "prior."),
    *("customer.count_30d", "customer.returned_30d", "customer.unreviewed_30d"),
)
# A request that has gone ahead keeps its place in these: whatever came later was judged after it.
_ROOM_FACTS = ("agent.spent_24h", BUDGETS)


@dataclass(frozen=True)
class Case:
    """A request to be judged. `held` is there when it has been judged before."""

    id: str
    agent: str
    action: Action
    subject: Subject
    route: str | None = None
    held: Request | None = None
    # When it was first asked for, if that was before now.
    asked_at: int | None = None
    # If not, `subject` is a blank, and Stripe's facts are those that the hold was last judged on.
    asked_stripe: bool = True

    @classmethod
    def of(cls, request: Request, subject: Subject) -> "Case":
        return cls(
            request.id,
            request.agent,
            request.action,
            subject,
            request.route,
            request,
            min(request.created, request.held_since),
        )

    @classmethod
    def without_stripe(cls, hold: Request) -> "Case":
        """Good enough to show, and never to pay on."""
        blank = Subject(target=hold.movement.target, currency=hold.movement.money.currency)
        return replace(cls.of(hold, blank), asked_stripe=False)

    @cached_property
    def movement(self) -> Movement:
        """A hold's amount is frozen, unless no call can pin it."""
        if self.held and not self.asked_stripe:
            return self.held.movement
        priced = self.action.movement(self.subject)
        if self.held and self.action.repriced and not self.subject.impossible:
            # Where it is filed must not change while it waits.
            return replace(priced, customer=self.held.movement.customer)
        return self.held.movement if self.held else priced

    @property
    def price_grew(self) -> bool:
        """Past what it went ahead at, or beyond telling."""
        if not (self.held and self.held.status.in_flight):
            return False
        newly_unpriced = self.subject.unpriced and not self.held.verdict.facts.get("unpriced")
        return bool(newly_unpriced) or self.movement.money.amount > self.held.movement.money.amount

    @property
    def own_ids(self) -> list[str]:
        """A request is no precedent for itself, nor for what was approved in its place."""
        return [self.id, *(each.request for each in (self.held.originals if self.held else ()))]

    @property
    def payee(self) -> Ref[KnownPayee]:
        return records.payee(self.agent, self.action.within_account(self.movement.target))

    @property
    def other_ledgers(self) -> list[Ref[Ledger]]:
        return [*map(records.ledger, self.action.other_ledger_names(self.subject))]

    @cached_property
    def reads(self) -> list[Ref[Any] | None]:
        """All that `assess` will read, so that a caller can fetch it in one round trip."""
        movement = self.movement
        return [
            records.FREEZE,
            records.MIGRATION,
            records.agent(self.agent),
            records.usage(self.agent),
            ledger_for(self.action, movement),
            *(() if self.held else owners(movement)),
            *self.other_ledgers,
            None if self.held else records.like_holds(self.agent, self.action.likeness(movement)),
            records.customer_ledger(movement.customer) if movement.customer else None,
            self.payee if self.action.has_payee else None,
        ]


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment:
    agent: Agent
    policy: Policy
    case: Case
    movement: Movement
    tickets: tuple[str, ...]
    snapshot: ReviewSnapshot
    # The matcher's, whether or not any rule reads them.
    grounds: Mapping[str, tuple[Ground, ...]]
    # The other requests that are held for the same party.
    holds: tuple[Entry, ...]
    # The ids of the agent's open holds for the same target and amount.
    like_holds: tuple[str, ...]


def subject_now(gate: Gate, request: Request) -> Subject:
    """What Stripe says now of a request that has been judged before."""
    subject = look_up(gate, request.action.pinned_to(request.movement))
    # Which policy is the agent's costs a read.
    if not any(wants_charged(policy, request.action) for policy in gate.policies.values()):
        return subject
    return with_charged(gate, policy_of(gate, request.agent), request.action, subject)


def prefetch(gate: Gate, tx: Transaction, cases: Sequence[Case]) -> None:
    """In two round trips, however many there are."""
    tx.load(*(ref for case in cases for ref in case.reads))
    if cases:
        require_migrated(gate, tx)
    tx.load(*(ref for case in cases for ref in _budget_reads(gate, tx, case)))


def _budget_reads(gate: Gate, tx: Transaction, case: Case) -> list[Ref[Any]]:
    policy = gate.policies.for_agent(tx.require(records.agent(case.agent)).policy)
    return budget_reads(policy, case.agent, case.action, case.movement)


def assess(gate: Gate, tx: Transaction, case: Case) -> Assessment:
    """Whatever `tx` goes on to commit is conditional on the ledger that was read here."""
    prefetch(gate, tx, [case])
    agent = tx.require(records.agent(case.agent))
    policy = gate.policies.for_agent(agent.policy)
    movement, file, now = case.movement, case.subject.charge, gate.now()
    metadata, ticket_keys = case.action.metadata, policy.file.ticket_keys
    tickets = case.held.tickets if case.held else ticket_marks(metadata, ticket_keys)
    ledger = _ledger(gate, tx, case)
    ledger = ledger.as_if_approved() if agent.mode is Mode.OBSERVE else ledger

    refunded = amount_refunded(file, ledger) if file else 0
    if file and case.action.on_charge and not case.held and movement.money.amount == 0:
        remainder = Money(file.refundable(refunded), movement.money.currency)
        movement = replace(movement, money=remainder)

    alike = [] if case.held else _like_holds(tx, case, movement, now)
    later = _later_holds(case.held, ledger) if case.held else set()
    asked = Entry.asking(movement, tickets, min(case.asked_at or now, now))
    invited = _invited_by(tx, case, asked, ledger, now)
    matcher = Matcher(
        asked, ledger.entries, policy.windows, now, ledger.open_windows, later, invited
    )
    precedent = find_precedent(matcher, ledger, file)
    usage = tx.get(records.usage(agent.name)) or Usage()
    situation = Situation(
        agent=agent.name,
        frozen=is_stopped(tx, agent),
        movement=movement,
        subject=case.subject,
        own_facts=case.action.facts,
        metadata=metadata,
        ticket=next(iter(tickets_in(metadata, ticket_keys)), ""),
        precedent=precedent,
        returned=_returned(tx, case, ledger, now),
        usage=usage,
        open_holds=max(usage.open_holds, sum(entry.awaited for entry in ledger.entries)),
        like_holds=len(alike),
        route=case.route,
        amount_refunded=refunded,
        payee_known=case.action.has_payee and tx.get(case.payee) is not None,
        unlisted_params=policy.unlisted_params(movement.target, case.action.facts),
        rates=policy.rates,
        now=datetime.fromtimestamp(now, policy.timezone),
    )
    facts = gather(situation, policy.facts_read)
    counted = case.held.budgets if case.held else ()
    facts |= budget_facts(gate, tx, agent, case.action, movement, counted)
    if case.held:
        facts |= _carried_over(case, case.held, facts)
    verdict = decide(policy, facts)
    if case.held:
        verdict = replace(verdict, earlier=_still_needed(case.held.verdict, verdict, policy))

    snapshot = ReviewSnapshot(verdict, tuple(map(Related, precedent.related)))
    if verdict.decision is not Decision.ALLOW or case.held:
        shown = {e.id: e for e in (*precedent.related, *(hold.entry for hold in alike))}
        related = _with_reviews(tx, [*shown.values()], later)
        price = movement.money.amount if case.action.repriced else None
        grounds = _grounds_behind(verdict, policy, precedent)
        snapshot = ReviewSnapshot(verdict, related, precedent.background, price, grounds)
    return Assessment(
        agent=agent,
        policy=policy,
        case=case,
        movement=movement,
        tickets=tickets,
        snapshot=snapshot,
        grounds=precedent.grounds,
        holds=ledger.holds,
        like_holds=tuple(hold.id for hold in alike),
    )


def _ledger(gate: Gate, tx: Transaction, case: Case) -> Ledger:
    """The party's, with all that Stripe has just shown, and without the request itself."""
    ref, seen = ledger_for(case.action, case.movement), case.subject.seen
    stored = tx.get(ref) or Ledger()
    ledger, strays = take_in(gate, tx, ref, seen), _strays(tx, case, stored, gate.now())
    if case.held or strays:
        # Merged apart, or the request could be taken for the owner of a payment by hand.
        others = replace(stored, entries=(*strays, *stored.entries)).without(*case.own_ids)
        ledger = merged(others, seen, gate.policies.ticket_keys, gate.now()).without(*case.own_ids)
    if case.held and case.held.status.in_flight:
        return ledger.without(*_came_after(case.held, ledger))
    return ledger


def _strays(tx: Transaction, case: Case, own: Ledger, now: int) -> list[Entry]:
    """Requests for this target that were filed before anybody knew whose it is."""
    # One that has changed since is in this ledger too, which the commit depends on.
    known = {case.id, *(entry.id for entry in own.entries)}
    unmoved = [
        entry.id
        for ledger in tx.peek_all(case.other_ledgers)
        for entry in ledger.entries
        if entry.status.open or entry.status.unsettled or entry.at > now - LEDGER_SECONDS
        if not (entry.outside or entry.id in known)
    ]
    return [
        replace(request.entry, target=case.movement.target)
        for request in tx.peek_all(map(records.request, dict.fromkeys(unmoved)))
        if request.movement.customer != case.movement.customer or not case.movement.customer
        if request.status is not Status.DENIED
    ]


def _came_after(going: Request, ledger: Ledger) -> list[str]:
    """The gate judged these with `going` counted, so only one that repeats it is news."""
    shown = {entry.id for entry in going.snapshot.payments if entry.status.spent}
    return [
        entry.id
        for entry in ledger.entries
        if entry.at >= going.changed_at and not (entry.outside or entry.id in shown)
        if not entry.status.spent
        or not (same_target(going.entry, entry) or same_to_customer(going.entry, entry))
    ]


def _invited_by(tx: Transaction, case: Case, asked: Entry, ledger: Ledger, now: int) -> set[str]:
    """A rejection's note may ask for the same amount on other terms, like at the period's end."""

    def terms(action: Action, movement: Movement) -> str:
        return action.pinned_to(movement).erased().fingerprint

    lately = (
        e for e in ledger.entries if e.status is Status.REJECTED and e.at > now - REJECTION_SECONDS
    )
    alike = tx.peek_all(records.request(entry.id) for entry in lately if same_target(asked, entry))
    return {
        rejected.id
        for rejected in alike
        if any(review.note for review in rejected.reviews)
        if terms(rejected.action, rejected.movement) != terms(case.action, case.movement)
    }


def _returned(tx: Transaction, case: Case, own: Ledger, now: int) -> Total:
    """A payment from a customer is in a ledger of its own, and rules can still ask this of it."""
    customer = case.movement.customer
    if customer is None:
        return Total()
    ledger = own if case.action.returns_money else tx.get(records.customer_ledger(customer))
    return (ledger or Ledger()).total_since(now - CUSTOMER_SECONDS)


def _carried_over(
    case: Case, held: Request, facts: Mapping[str, FactValue]
) -> dict[str, FactValue]:
    """The facts that stay as they were when the request was last judged."""
    then = held.verdict.facts
    settled = (name for name in SETTLED_ON_ARRIVAL if name in facts or name in then)
    kept = {name: then.get(name, FACTS[name].type()) for name in settled}
    if CHARGED in then and CHARGED not in facts:
        kept[CHARGED] = then[CHARGED]
    if not case.asked_stripe:
        kept |= {name: then[name] for name in then if not name.startswith(_GATES_OWN_FACTS)}
    if held.status.in_flight:
        kept |= {n: then[n] for n in then if n.startswith(_ROOM_FACTS) and not is_limit(n)}
    if case.price_grew:
        kept["price_grew"] = True
    return kept


def _grounds_behind(
    verdict: Verdict, policy: Policy, precedent: Precedent
) -> dict[str, tuple[Ground, ...]]:
    """Of the payments that are shown, and only the grounds that made a rule fire."""
    read = policy.reads_behind(verdict.reasons)
    telling = {ground for fact in read & GROUNDS.keys() for ground in GROUNDS[fact]}
    return {
        entry.id: grounds
        for entry in (*precedent.related, *precedent.background)
        if (grounds := tuple(g for g in precedent.grounds.get(entry.id, ()) if g in telling))
    }


def _like_holds(tx: Transaction, case: Case, movement: Movement, now: int) -> list[Request]:
    known = tx.peek(records.like_holds(case.agent, case.action.likeness(movement))) or LikeHolds()
    requests = tx.peek_all(map(records.request, known.requests))
    return [r for r in requests if r.status is Status.HELD and not r.overdue(now)]


def _later_holds(held: Request, ledger: Ledger) -> set[str]:
    """Told by what the request found when it came, since clocks differ and ids can tie."""
    earlier = {related.entry.id for related in held.snapshot.related if not related.later}
    return {hold.id for hold in ledger.holds} - earlier


def _still_needed(then: Verdict, now: Verdict, policy: Policy) -> tuple[Reason, ...]:
    """Waiting out a weekend rule must not spare a request the approvers whom that rule names."""
    lapsed = {r.code for r in then.holding} - {r.code for r in now.reasons}
    reasons = (rule.reason for rule in policy.rules)
    return tuple(r for r in reasons if r.code in lapsed and r.quorum != Quorum())


def _with_reviews(tx: Transaction, entries: list[Entry], later: set[str]) -> tuple[Related, ...]:
    refs = {entry.id: records.request(entry.id) for entry in entries if not entry.outside}
    tx.load(*refs.values())
    own = {}
    for name, ref in refs.items():
        # Its entry says all that a decision needs.
        with suppress(records.UnreadableError):
            own[name] = tx.peek(ref)
    return tuple(
        Related(entry, request.agent, request.reviews, entry.id in later, request.call_params)
        if (request := own.get(entry.id))
        else Related(entry)
        for entry in entries
    )
