"""Stripe's side of the story: one account, and the accounts that are connected to it."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from random import Random
from typing import Any

from chalicelib.sandbox.stripe.cancellations import Cancellations
from chalicelib.sandbox.stripe.credit_notes import CreditNotes
from chalicelib.sandbox.stripe.payments import DEFAULT_BANK_ACCOUNT
from chalicelib.sandbox.stripe.shapes import Object, embedded
from chalicelib.sandbox.stripe.transfers import Transfers

BANK: Object = {
    "id": DEFAULT_BANK_ACCOUNT,
    "object": "bank_account",
    "account_holder_name": "Sandbox Inc.",
    "bank_name": "STRIPE TEST BANK",
    "currency": "usd",
    "default_for_currency": True,
    "last4": "6789",
}


class Books(CreditNotes, Cancellations, Transfers):
    def __init__(self, now: Callable[[], float] = time.time, random: Random | None = None) -> None:
        super().__init__(now, random or Random())
        self.connected: dict[str, Books] = {}

    def connect(self, account_id: str) -> "Books":
        """The books of a connected account, which are opened the first time."""
        if account_id not in self.connected:
            # Tests replace the clock and the listener, so each is looked up when it is used.
            books = self.connected[account_id] = Books(lambda: self.now(), self._random)
            origin = {"account": account_id, "context": account_id}
            books.on_event = lambda event: self.on_event(event | origin)
            books.account_id, books._platform = account_id, self
            self._add("account", {"id": account_id, "business_profile": {"name": "Sample Seller"}})
        return self.connected[account_id]

    def acting_as(self, account: str) -> "Books | None":
        """With no connected accounts the header is ignored, so that any client can be watched."""
        # An organisation's path leads to the account at its end.
        account = account.rpartition("/")[2]
        if account in ("", self.account_id) or not self.connected:
            return self
        return self.connected.get(account)

    def holding(self, object_id: str) -> "Books":
        """The connected account's books that have this object, or else these."""
        return next((b for b in self.connected.values() if object_id in b.objects), self)

    def own_account(self) -> Object:
        account: Object = {"id": self.account_id, "object": "account", "default_currency": "usd"}
        if self._platform is self:
            return account
        # Only a platform that controls an account is shown its banks.
        url = f"/v1/accounts/{self.account_id}/external_accounts"
        return account | {"external_accounts": embedded(url, [BANK])}

    def add_fee(self, charge: str, amount: int, account: str, **fields: Any) -> Object:
        """An application fee, on a charge of the platform's or of a connected account's."""
        return self._take_fee(
            self.holding(charge).find("charge", charge), amount, account, **fields
        )

    def thin(self, event: Object) -> Object:
        """A snapshot event in its thin form, which names the object and says nothing of it."""
        about = event["data"]["object"]
        url = f"/v1/{about['object']}s/{about['id']}"
        if about["object"] == "fee_refund":
            url = f"/v1/application_fees/{about['fee']}/refunds/{about['id']}"
        created = datetime.fromtimestamp(event["created"], UTC)
        return {
            "id": event["id"].replace("evt_", "evt_test_"),
            "object": "v2.core.event",
            "type": f"v1.{event['type']}",
            "created": created.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
            "livemode": False,
            "related_object": {"id": about["id"], "type": about["object"], "url": url},
        } | ({"context": event["context"]} if "context" in event else {})
