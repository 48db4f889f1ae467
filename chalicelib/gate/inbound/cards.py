"""Agent cards. A card cannot wait: a hold declines now, and its approval admits one retry."""

from dataclasses import replace
from functools import partial

from chalicelib.domain.actions.authorizations import Authorization
from chalicelib.domain.actions.card import Card
from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import InvalidInputError, NotFoundError
from chalicelib.domain.identity.agents import check_name
from chalicelib.domain.ledger.ledger import Ledger
from chalicelib.domain.log.receipts import STRIPE, Actor
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.senders import CardSender
from chalicelib.domain.requests.status import Status
from chalicelib.domain.requests.verdict import Decision
from chalicelib.domain.stripe.objects import is_card_id
from chalicelib.domain.text import quoted
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.records import Ref
from chalicelib.gate.core.state import BoundCard, IdempotencyRecord
from chalicelib.gate.core.timing import CARD_ANSWER_SECONDS, COLD_START_SECONDS, POLL_SECONDS
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.changes import record, record_change, recount
from chalicelib.gate.journal.ledgers import ledger_for
from chalicelib.gate.pay.assess import assess
from chalicelib.gate.pay.callers import Caller
from chalicelib.gate.pay.cases import StoredCase
from chalicelib.gate.pay.outcome import fail
from chalicelib.gate.pay.submit import Ask, admit, open_case, submit


def bind_card(gate: Gate, card: str, agent: str | None, by: Actor) -> None:
    """Bind a card to an agent. With no agent it is unbound, and its purchases are declined."""
    if not is_card_id(card):
        raise InvalidInputError(f"{quoted(card)} is not the id of an Issuing card, like ic_1A2b.")

    def work(tx: Transaction) -> None:
        holder = tx.get(records.agent(check_name(agent))) if agent else None
        if agent and (holder is None or holder.revoked):
            raise NotFoundError(f"There is no agent named {agent}. See: payonce agent list")
        bound = tx.get(records.card(card))
        if (bound.agent if bound else None) != agent:
            tx.put(records.card(card), BoundCard(card, agent, gate.now()) if agent else None)
            details: JsonObject = {"card": card, "agent": agent}
            record_change(gate, tx, "card.bound" if agent else "card.unbound", details, by)

    gate.transact(work)


def authorize(gate: Gate, purchase: Card) -> bool:
    """Whether Stripe should approve what it is asking about."""
    gate = gate.within(CARD_ANSWER_SECONDS)
    tx = gate.begin()
    tx.load(
        records.card_ask(purchase), records.card(purchase.card), records.FREEZE, _ledger(purchase)
    )
    caller = _holder(tx, purchase, records.card_ask(purchase))
    if caller is None:
        log.warning("declined %s: its card is bound to no agent", purchase.authorization)
        return False
    ask = Ask(purchase, sender=CardSender())
    request = gate.transact(lambda tx: _use_approval(gate, tx, caller, purchase), first=tx)
    return _paid_by(request or submit(gate, caller, ask).request, purchase)


def follow(gate: Gate, authorization: Authorization) -> None:
    """Bring the record into line with what Stripe did, which is not always what the gate said."""
    for purchase, stands in authorization.decided:
        # After a timeout, this news can overtake the cold Lambda that is still answering.
        late = authorization.timed_out and gate.read(records.card(purchase.card)) is not None
        waiting = gate.within(COLD_START_SECONDS if late else 0)
        while waiting.time_left() > 0 and gate.read(records.card_ask(purchase)) is None:
            gate.clock.sleep(POLL_SECONDS)
        paid = gate.transact(partial(_checked, gate, purchase=purchase, stands=stands))
        if stands and not paid:
            _note_unjudged(gate, purchase)


def _checked(gate: Gate, tx: Transaction, purchase: Card, stands: bool) -> bool:
    """Whether the gate ever counted this ask. If it did and the ask is void, it is released."""
    key_records = (
        tx.peek(records.card_ask(purchase, after_the_fact=after)) for after in (False, True)
    )
    requests = [
        tx.require(records.request(key_record.request)) for key_record in key_records if key_record
    ]
    for request in requests:
        if not stands and _paid_by(request, purchase):
            fail(gate, tx, request, STRIPE)
    # Stripe never takes a reversal back, so news that a released ask stands is old.
    ended = (Status.EXECUTED, Status.FAILED)
    return any(r.status in ended and _same_ask(r, purchase) for r in requests)


def _note_unjudged(gate: Gate, purchase: Card) -> None:
    """The network, or the timeout setting, approved it. It is recorded as if observed."""
    caller = _holder(gate.begin(), purchase, records.card_ask(purchase, after_the_fact=True))
    if caller:
        ask = Ask(purchase, sender=CardSender(), unstoppable=True)
        admit(gate, caller, open_case(gate, caller, ask), ask, lease="")


def _use_approval(gate: Gate, tx: Transaction, caller: Caller, purchase: Card) -> Request | None:
    """The approved request that this purchase retries, now spent."""
    if key_record := tx.get(records.card_ask(purchase)):
        return tx.require(records.request(key_record.request))
    agent, now = tx.require(records.agent(caller.agent.name)), gate.now()
    entries = (tx.get(_ledger(purchase)) or Ledger()).entries
    approvals = [records.request(entry.id) for entry in entries if entry.status is Status.ALLOWED]
    for request in tx.peek_all(approvals):
        same = request.agent == agent.name and request.action.fingerprint == purchase.fingerprint
        if same and request.status is Status.ALLOWED and not request.too_late_to_act(now):
            # Deny rules are run again, as at an approval. If one fires, so it will for the retry.
            judged = assess(gate, tx, StoredCase.of(request, purchase.presumed_subject()))
            if judged.policy.stands_in_for or judged.snapshot.verdict.decision is Decision.DENY:
                return None
            tx.put(records.card_ask(purchase), IdempotencyRecord(request.id, purchase.fingerprint))
            used = replace(request, action=purchase).ended(Status.EXECUTED, now)
            return record(gate, tx, recount(tx, used, now), caller.actor)
    return None


def _holder(tx: Transaction, purchase: Card, ask: Ref[IdempotencyRecord]) -> Caller | None:
    bound = tx.peek(records.card(purchase.card))
    if bound is None:
        return None
    return Caller(tx.require(records.agent(bound.agent)), purchase.card, ask, tx.peek(ask))


def _paid_by(request: Request, purchase: Card) -> bool:
    return request.status is Status.EXECUTED and _same_ask(request, purchase)


def _same_ask(request: Request, purchase: Card) -> bool:
    """Several asks can lead to one request: the one that was held, and the one that spent it."""
    return isinstance(own := request.action, Card) and (
        (own.authorization, own.position) == (purchase.authorization, purchase.position)
    )


def _ledger(purchase: Card) -> Ref[Ledger]:
    return ledger_for(purchase, purchase.movement(purchase.presumed_subject()))
