"""Past outflows, read from Stripe's API."""

from collections.abc import Collection, Iterable

from pydantic import ValidationError

from chalicelib.domain.actions import ActionName
from chalicelib.domain.actions.base import ACTIONS
from chalicelib.domain.actions.cancellation import Cancellation
from chalicelib.domain.actions.charges import is_release
from chalicelib.domain.actions.credit import Credit
from chalicelib.domain.actions.credit_note import CreditNote
from chalicelib.domain.actions.discount import Discount
from chalicelib.domain.actions.dispute_close import DisputeClose
from chalicelib.domain.actions.give_back import FeeRefund, TransferReversal
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.actions.write_off import WriteOff
from chalicelib.domain.budgets.counts import Window
from chalicelib.domain.documents import Json, JsonObject
from chalicelib.domain.money import Money
from chalicelib.domain.stripe.objects import Charge, StripeObject, StripeRefund
from chalicelib.domain.text import quoted
from chalicelib.domain.windows.periods import LEDGER_SECONDS
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.stripe.bulk_reads import BulkReader, Outgoing, ReadRefusedError
from chalicelib.shadow import billing, connect
from chalicelib.shadow.lists import CUSTOMER_FACTS, Lists, Progress, unusable
from chalicelib.shadow.past import (
    AGENT,
    TOOK_MONEY_IN,
    Dispute,
    Outflow,
    Past,
    PastCharge,
)

_CANNOT_LIST = (
    "Credits to customers' balances were not read: Stripe lists them only customer by customer. "
    "Nor were payments: nothing marks those that an agent made."
)

_LISTS = {
    kind.collection.removeprefix("/v1/"): name for name, kind in ACTIONS.items() if kind.listed
}
# Read after those, to whose refunds and transfers they refer.
_IF_PERMITTED = {
    Credit.name: ("invoice items", billing.invoice_items),
    CreditNote.name: ("credit notes", billing.credit_notes),
    WriteOff.name: ("invoices", billing.write_offs),
    TransferReversal.name: ("reversals", connect.reversals),
    FeeRefund.name: ("fee refunds", connect.fee_refunds),
}
_UNLISTED = {
    WriteOff.name: "Canceled payments were not read: Stripe's list has no filter for them. "
    "Nor were invoices that were paid after being marked uncollectible.",
    Cancellation.name: "Cancellations were not read: a canceled subscription does not show what "
    "was credited for it.",
    Discount.name: "Discounts were not read: Stripe has no list of them.",
    DisputeClose.name: "Conceded disputes were not read: Stripe does not tell them from those "
    "that were fought and lost.",
}


class _Charge(Charge):
    customer: StripeObject | str | None = None


class Account:
    """It reads what the facts in `wanted` and the `actions` need.

    `agent_key` is the metadata key that names an outflow's agent.
    """

    def __init__(
        self,
        stripe: BulkReader,
        wanted: Collection[str],
        agent_key: str | None,
        actions: Collection[ActionName] = (),
    ) -> None:
        self._stripe = stripe
        self._lists = Lists(stripe, wanted, agent_key)
        self._actions = actions
        self._agent_key = agent_key
        self._past = Past(sources=["Stripe's API"], warnings=[_CANNOT_LIST])

    def read(
        self, since: int, now: int, progress: Progress, windows: Iterable[Window] = ()
    ) -> Past:
        """From further back than `since`, so that the first day's windows are already full."""
        past = self._past
        start = min([since - LEDGER_SECONDS, *(window.period.start(since) for window in windows)])
        past.since = since
        for name, action in _LISTS.items():
            progress(name, 0)
            try:
                for listed in self._lists.each(
                    name, self._expansions(name), created={"gte": start}
                ):
                    made = self._add(action, listed)
                    progress(name, (now - made.created) / (now - start))
            except ValidationError as error:
                raise unusable(name, error) from None
            progress(name, 1)
        if self._lists.forbidden >= _LISTS.keys():
            raise UnavailableError(
                "The key may not list refunds, payouts or transfers. Give it Read access to them."
            )
        self._add_permitted(start, progress)
        if self._lists.forbidden:
            names = ", ".join(sorted(self._lists.forbidden))
            past.warn(f"The key may not read {names}, so the review does without them.")
        if self._agent_key and not any(outflow.facts[AGENT] for outflow in past.outflows):
            past.warn(f"No outflow has the metadata key {quoted(self._agent_key)}.")
        past.outflows.reverse()
        past.outflows.sort(key=lambda outflow: outflow.created)
        return past

    def _expansions(self, name: str) -> list[str]:
        """Expanding saves a call a charge."""
        with_customer = ["data.charge.customer"] if self._lists.keys(CUSTOMER_FACTS) else []
        return [*with_customer, "data.charge"] if name == "refunds" else []

    def _add_permitted(self, start: int, progress: Progress) -> None:
        for action, (name, source) in _IF_PERMITTED.items():
            if action in self._actions:
                progress(name, 0)
                try:
                    found = list(source(self._lists, self._past, start))
                except ValidationError as error:
                    raise unusable(name, error) from None
                self._past.outflows += found
                progress(name, 1)
        for action, why in _UNLISTED.items():
            if action in self._actions:
                self._past.warn(why)

    def _add(self, action: ActionName, listed: JsonObject) -> Outgoing:
        made, past = Outgoing.model_validate(listed), self._past
        if made.automatic or made.amount <= 0:
            if made.created >= past.since and made.amount > 0:
                past.set_apart(made.id, Money(made.amount, made.currency), made.created)
            elif made.created >= past.since:
                past.skip(TOOK_MONEY_IN, made.id)
            return made
        target = made.target
        facts = self._lists.own_facts(made.metadata, made.reason)
        outflow = Outflow(made.id, action, target, made.amount, made.currency, made.created)
        outflow.facts, outflow.failed_at = facts, self._failed_at(made) if made.failed else None
        if action is Refund.name and target:
            if target not in past.charges:
                self._add_charge(target, listed["charge"])
            # Stripe gives today's total. What is left once these are taken off came before.
            charge = past.charges.get(target)
            if charge and charge.refunded_before and not made.failed:
                charge.refunded_before = max(charge.refunded_before - made.amount, 0)
            if charge and self._is_release(charge, listed):
                if made.created >= past.since:
                    past.skip("Uncaptured parts of charges", made.id)
                return made
        past.outflows.append(outflow)
        return made

    def _is_release(self, charge: PastCharge, listed: JsonObject) -> bool:
        partly_captured = charge.collected < charge.amount
        return partly_captured and is_release(
            self._stripe, StripeRefund.model_validate(listed), charge.amount, charge.collected
        )

    def _add_charge(self, charge_id: str, expanded: Json) -> None:
        found = expanded if isinstance(expanded, dict) else self._lists.get("charges", charge_id)
        if found is None:
            return
        charge = _Charge.model_validate(found)
        facts, customer = self._lists.facts("charge.metadata.", charge.metadata), charge.customer
        if not isinstance(customer, str):
            facts |= self._lists.facts(CUSTOMER_FACTS, customer.metadata if customer else {})
            customer = customer.id if customer else ""
        self._past.charges[charge_id] = PastCharge(
            charge.amount,
            charge.collected,
            charge.currency,
            charge.created,
            customer,
            facts,
            charge.amount_refunded,
        )
        if not charge.disputed:
            self._past.disputes[charge_id] = ()
        elif disputes := self._disputes(charge_id):
            self._past.disputes[charge_id] = disputes

    def _disputes(self, charge_id: str) -> tuple[Dispute, ...]:
        try:
            listed = list(self._stripe.each("/v1/disputes", charge=charge_id))
        except ReadRefusedError:
            self._lists.forbidden.add("disputes")
            return ()
        disputes = map(StripeObject.model_validate, listed)
        return tuple(Dispute.of(each.created, each.status or "") for each in disputes)

    def _failed_at(self, made: Outgoing) -> int:
        """If Stripe will not say when, it is taken to have failed at once."""
        times = [reversal.created for reversal in made.reversals.data] if made.reversals else []
        returned = made.failure_balance_transaction
        if returned and (found := self._lists.get("balance_transactions", returned)):
            times.append(StripeObject.model_validate(found).created)
        return max([made.created, *times])
