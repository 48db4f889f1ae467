"""What an action declares about itself. Routes, tools, pages and checks all derive from it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from chalicelib.domain.actions.names import ActionName
from chalicelib.domain.actions.params import AccountId, Metadata, Names, is_free_text, parse_params
from chalicelib.domain.actions.parties import read_customers_past
from chalicelib.domain.actions.subject import Movement, Seen, Subject, read_customer
from chalicelib.domain.documents import JsonObject, digest
from chalicelib.domain.money import Money
from chalicelib.domain.stripe.objects import (
    REQUEST_TAG,
    StripeCall,
    StripeObject,
    StripeReader,
    account_id,
    has_failed,
)
from chalicelib.domain.stripe.payees import Fetch, Payee


class Route(NamedTuple):
    """One of Stripe's routes. A name in braces is a parameter of the action."""

    path: str
    # It is a `call` if the policy does not permit the action, and `calls` can hold it if it does.
    optional: bool = False
    method: str = "POST"
    # A flag of the action that taking this route sets.
    implies: str = ""

    def match(self, method: str, path: str) -> dict[str, str] | None:
        found = _pattern_of(self.path).fullmatch(path)
        if not found or method != self.method:
            return None
        return found.groupdict() | ({self.implies: "true"} if self.implies else {})


@cache
def _pattern_of(path: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path))


class Params(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)


class Action(Params, ABC):
    """Its fields are its parameters. `action` is its name, as a `Literal` with a default."""

    name: ClassVar[ActionName]

    # For people: what it is called, if not by its name, and what its target is.
    noun: ClassVar[str] = ""
    target_label: ClassVar[str] = "Payee"
    # What a reviewer might not expect of it, in a sentence.
    caution: ClassVar[str] = ""
    # Parameters that a reviewer need not be shown again.
    shown_elsewhere: ClassVar[tuple[str, ...]] = ()
    # How one came to be made, if no request made it.
    without_a_request: ClassVar[str] = "outside the gate"
    # For an agent whose money has gone back another way: what that has left undone.
    left_undone: ClassVar[str] = ""
    # For a language model. With none, it has no MCP tool.
    purpose: ClassVar[str] = ""

    # Whether the native door takes it, and whether a call to Stripe makes it. If no call does,
    # the gate can only decide.
    native: ClassVar[bool] = True
    at_stripe: ClassVar[bool] = True
    # Where Stripe creates and lists its objects, which carry the request's tag. That is its
    # route, and it may have others.
    collection: ClassVar[str] = ""
    # Whether a policy that does not permit the action can still list that route under `calls`.
    route_is_optional: ClassVar[bool] = False
    other_routes: ClassVar[tuple[Route, ...]] = ()
    # Those objects: their kind, how their ids begin, and the events that tell of them.
    stripe_object: ClassVar[str] = ""
    id_prefixes: ClassVar[tuple[str, ...]] = ()
    events: ClassVar[tuple[str, ...]] = ()
    # The kinds of object that its target can be, if events about those can settle or change it.
    target_objects: ClassVar[tuple[str, ...]] = ()
    # Whether reconcile lists them all, to find those made outside the gate, or reads only its own.
    listed: ClassVar[bool] = False
    # What the gate's key must be able to read for it.
    reads: ClassVar[tuple[str, ...]] = ()

    # Whether two on one target are duplicates whatever their amounts.
    once_to_a_target: ClassVar[bool] = False
    # Whether it goes back to a customer, and so is in their ledger with every other such action.
    returns_money: ClassVar[bool] = False
    # Whether the same amount may rightly go to the same party again, as in a weekly run.
    recurs: ClassVar[bool] = False
    # Whether it only gives up what its target owes, so that two targets are two debts.
    forgives: ClassVar[bool] = False
    has_payee: ClassVar[bool] = False
    on_charge: ClassVar[bool] = False
    # Whether a key that no agent needs it for may lack the right to list its objects.
    checked_only_if_used: ClassVar[bool] = False
    # Whether Stripe is read for its price, and can show that it has none or cannot be done.
    priced_by_stripe: ClassVar[bool] = False
    # The groups of facts that only some actions have, like `charge.`.
    fact_groups: ClassVar[tuple[str, ...]] = ()
    # Whether its amount cannot be pinned in the call, and so is read again before each send.
    repriced: ClassVar[bool] = False
    # The sign of the `amount` in Stripe's object.
    sign: ClassVar[int] = 1
    # Whether its amount changes by the second, and so cannot tell one request from another.
    drifts: ClassVar[bool] = False
    # Whether a reviewer may approve less, which `for_less` then puts in its `amount`.
    reducible: ClassVar[bool] = False
    # Whether an approval waits to be used by a retry, instead of paying.
    approval_waits: ClassVar[bool] = False

    action: str
    metadata: Metadata = {}
    expand: Names = []
    account: AccountId | None = None

    @classmethod
    def routes(cls) -> tuple[Route, ...]:
        own = (Route(cls.collection, cls.route_is_optional),) if cls.collection else ()
        return (*own, *cls.other_routes)

    @classmethod
    def from_form(cls, params: JsonObject, *, listed: bool) -> Self | None:
        """None if this use of its route is a `call`. `listed`: whether the policy has that call."""
        return parse_params(cls, params, form=True)

    @classmethod
    def refine_schema(cls, schema: dict[str, Any], *, form: bool) -> None:
        """Add to the JSON Schema of its parameters whatever only its validators know."""

    @classmethod
    def phrase(cls, movement: Movement) -> str:
        # What goes back to a customer can turn out to be nothing.
        nothing = cls.returns_money and not movement.money.amount
        return cls.noun if nothing else f"{movement.money} {cls.noun}"

    @classmethod
    def same_target(cls, one: str, other: str) -> bool:
        return one == other

    @classmethod
    def all_made_since(cls, stripe: StripeReader, since: int) -> Iterator[JsonObject]:
        """Every object of this action's kind in the account, whoever made it."""
        return stripe.each(cls.collection, created={"gte": since})

    @classmethod
    def that_made(cls, made: JsonObject) -> Self:
        """As much of the request as Stripe's object shows."""
        names = ("charge", "currency", "customer", "destination", "fee", "invoice", "transfer")
        shown = {name: made[name] for name in names if made.get(name) and name in cls.model_fields}
        metadata = StripeObject.model_validate(made).metadata
        own = {key: value for key, value in metadata.items() if key != REQUEST_TAG}
        return cls.model_validate(
            shown | {"amount": abs(int(str(made["amount"]))), "metadata": own}
        )

    @property
    def params(self) -> JsonObject:
        """Stripe's parameters, as the agent gave them."""
        return self.model_dump(
            mode="json", exclude={"action", "account"}, exclude_defaults=True, warnings=False
        )

    @property
    def fingerprint(self) -> str:
        return digest([self.action, self.params, *filter(None, [account_id(self.account)])])

    @property
    def facts(self) -> Mapping[str, str | bool]:
        """What only this kind of action can tell a rule."""
        return {}

    @property
    def details(self) -> dict[str, str]:
        """What only this kind of action can tell a reviewer, by label."""
        return {}

    @property
    def reference(self) -> str | None:
        """Its name on its rail, if that is known from the start."""
        return None

    @property
    def path(self) -> str:
        return self.collection.format_map(vars(self))

    @property
    def safe_to_resend(self) -> bool:
        """Whether Stripe honours the idempotency key, so that a second send repeats nothing."""
        return True

    @abstractmethod
    def presumed_subject(self) -> Subject:
        """What it is about, on the agent's word."""

    def look_up(self, stripe: StripeReader) -> Subject:
        """What it is about, with all that Stripe has to say."""
        subject = self.presumed_subject()
        if subject.customer:
            return replace(subject, customer=read_customer(stripe, subject.customer.id))
        return subject

    def look_up_party(self, stripe: StripeReader, subject: Subject, since: int) -> Seen:
        """What its customer or payee has been paid since then, by anyone."""
        customer = subject.customer
        if self.returns_money and subject.amount != 0 and customer and not customer.deleted:
            return read_customers_past(stripe, customer.id, since)
        return Seen()

    def look_up_payee(self, fetch: Fetch) -> Payee | None:
        """For a reviewer: who its target is, if that is an id of Stripe's and no customer."""
        return None

    def movement(self, subject: Subject) -> Movement:
        """The amount is 0 for a call, and for a refund of whatever turns out to be left."""
        amount = getattr(self, "amount", None) if subject.amount is None else subject.amount
        money = Money(amount or 0, subject.currency)
        customer = subject.customer.id if subject.customer else None
        about = " ".join(filter(None, (subject.about, subject.unpriced))) or None
        return Movement(
            self.name, subject.target, money, customer, self.account, subject.split, about
        )

    def pinned_to(self, movement: Movement) -> Self:
        """The same action, naming outright the target that it resolved to."""
        return self

    def completed_by(self, subject: Subject) -> Self:
        """The same action, with whatever its call must carry that only Stripe knows."""
        return self

    def erased(self) -> Self:
        """Without its optional free text. Ids, amounts and choices say what was done, and stay."""
        fields = type(self).model_fields
        return self.model_copy(
            update={
                name: field.get_default()
                for name, field in fields.items()
                if not field.is_required() and is_free_text(field.rebuild_annotation())
            }
        )

    def for_less(self, amount: int) -> Self | None:
        """The same action for a smaller amount, if the gate can say what that would be."""
        return self.model_copy(update={"amount": amount}) if self.reducible else None

    def ledger_name(self, movement: Movement) -> str:
        """Requests that could repeat each other share a ledger. A target stands for a guest."""
        if self.returns_money and movement.customer:
            return f"customer/{movement.customer}"
        name = f"{self.action}/{movement.target}"
        # Any other target is one of Stripe's objects, whose id is the same from every account.
        return self.within_account(name) if self.has_payee else name

    def within_account(self, name: str) -> str:
        """By the account's own id, however the path to it was written."""
        return f"{account_id(self.account)}/{name}" if self.account else name

    def other_ledger_names(self, subject: Subject) -> list[str]:
        """Where an observed request like this one is filed, if Stripe could not be read for it."""
        return (
            [f"{self.action}/{subject.target}"] if self.returns_money and subject.customer else []
        )

    def likeness(self, movement: Movement) -> str:
        """The same for requests that differ only in what a retry loop may vary, like metadata."""
        amount = 0 if self.drifts else movement.money.amount
        name, currency = self.ledger_name(movement), movement.money.currency
        return digest([name, self.action, movement.target, amount, currency, movement.item])

    def stripe_call(self, movement: Movement, request_id: str) -> StripeCall:
        params = self.sent_params(movement)
        params["metadata"] = {**self.metadata, REQUEST_TAG: request_id}
        # An expansion can fail on its own, and then an error would hide a write that happened.
        # It is done afterwards, by reading the object.
        params.pop("expand", None)
        return StripeCall.of("POST", self.path, params, self.account)

    def sent_params(self, movement: Movement) -> JsonObject:
        return self.params

    def search_filter(self, movement: Movement) -> JsonObject:
        """Stripe cannot list by metadata, so this narrows the list that is searched."""
        return {}

    def made_between(
        self, stripe: StripeReader, movement: Movement, start: int, end: int | None
    ) -> Iterator[JsonObject]:
        """The objects among which this action's result would be."""
        created: JsonObject = {"gte": start, "lt": end}
        return stripe.each(self.path, created=created, **self.search_filter(movement))

    def read_effect(self, stripe: StripeReader, request_id: str) -> JsonObject | None:
        """For an action that makes no object: its target, if that may show it to have happened."""
        return None

    @property
    def traceable(self) -> bool:
        """Whether Stripe can show that a send had its effect."""
        return bool(self.collection)

    def refund_in(self, result: JsonObject) -> str | None:
        """The id of a refund that Stripe made as a part of this result. It carries no tag."""
        return None

    def result_path(self, stripe_id: str) -> str | None:
        return f"{self.path}/{stripe_id}" if self.collection else None

    def reply_path(self, route: str | None) -> str | None:
        """What Stripe answers with on this route, if that is not the result."""
        return None

    def is_undecided(self, result: JsonObject) -> bool:
        """Whether Stripe's object exists without saying yet whether the money will move."""
        return False

    def abandon_call(self, result: JsonObject) -> StripeCall | None:
        """The call that cancels an undecided object, if nobody is there to decide it."""
        return None

    def waits_for(self, result: JsonObject) -> str | None:
        """What Stripe needs to complete an object that it has accepted."""
        return None

    def has_failed(self, result: JsonObject) -> bool:
        """Whether Stripe's object says that the money did not move after all."""
        return has_failed(result)

    def was_declined(self, result: JsonObject, failed_after_seconds: int) -> bool:
        """Whether an object that has failed never moved money at all."""
        return False
