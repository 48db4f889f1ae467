"""One customer with two orders, a seller and a bank, and an agent that asks through one door."""

from chalicelib.domain.text import DAY
from tests.support.world import request_in

SELLER, BANK = "acct_1", "ba_1"
ONWARD = ("payout", "transfer", "payment")
_ROUTES = {"refund": "refunds", "payment": "payment_intents"}


class Desk:
    """`amount` is small: five of it are within the approval threshold."""

    def __init__(self, world, amount=4000, currency="usd", door="native"):
        self.world, self.books, self.door = world, world.books, door
        self.amount, self.currency = amount, currency
        self.threshold = world.gate.policies["default"].limits[
            "limits.approval_threshold", currency
        ]
        self.customer = self.books.add_customer()["id"]
        self.charge, self.other_charge = (self._order() for _ in range(2))

    def ask(self, action, amount=None, *, ticket=None, **params):
        """Returns the request as the agent is told of it, or Stripe's object."""
        params = self._usual(action) | {"amount": amount or self.amount} | params
        tags = {"ticket": ticket} if ticket else {}
        if self.door == "native":
            return self.world.submit(action, **params, metadata=tags).json
        if self.door == "mcp":
            return self._by_mcp(action, params | {"metadata": tags})
        path = f"/v1/{_ROUTES.get(action, f'{action}s')}"
        if action == "credit":
            path = f"/v1/customers/{params.pop('customer')}/balance_transactions"
            params["amount"] *= -1
        params |= {"confirm": "true"} if action == "payment" else {}
        form = params | {f"metadata[{key}]": value for key, value in tags.items()}
        return request_in(self.world.call("POST", path, data=form))

    def pay(self, action, amount=None, **params):
        """As `ask`, for one that must be made. A reviewer approves a first payment to a payee."""
        before, asked = len(self.world.stripe.writes), self.ask(action, amount, **params)
        if [reason["code"] for reason in asked.get("reasons", ())] == ["NEW_PAYEE"]:
            self.world.approve(asked["id"])
            self.world.request(asked["id"])
        assert len(self.world.stripe.writes) == before + 1, asked
        return asked

    def hold(self, action, amount=None, **params):
        asked = self.ask(action, amount, **params)
        assert asked["status"] == "held", asked
        return asked["id"]

    def know(self, action):
        """The agent has paid this payee before, long ago."""
        self.pay(action, 1)
        self.wait(31)

    def by_hand(self, action, amount=None, **params):
        """In the Dashboard. No webhook tells the gate of it."""
        books, money = self.books, (amount or self.amount, self.currency)
        match action:
            case "refund":
                return books.refund(params.pop("charge", self.charge), amount=money[0], **params)
            case "credit":
                return books.adjust_balance(self.customer, -money[0], self.currency, **params)
            case "payout":
                return books.payout(*money, destination=BANK, **params)
            case "transfer":
                return books.transfer(*money, SELLER, **params)
        return books.pay(*money, confirm=True, customer=self.customer, payment_method="pm_1")

    def withdraw(self, request_id):
        assert self.world.call("POST", f"/v1/gate/requests/{request_id}/cancel").status_code == 200

    def wait(self, days):
        self.world.clock.advance(int(days * DAY))

    def _order(self):
        return self.world.new_charge(20 * self.threshold, self.currency, customer=self.customer)

    def _usual(self, action):
        if action == "refund":
            return {"charge": self.charge}
        whom = {
            "payout": {"destination": BANK},
            "transfer": {"destination": SELLER},
            "payment": {"customer": self.customer, "payment_method": "pm_1"},
        }
        return {"currency": self.currency, **whom.get(action, {"customer": self.customer})}

    def _by_mcp(self, action, arguments):
        call = {"name": f"create_{action}", "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"Accept": "application/json, text/event-stream"}
        reply = self.world.call("POST", "/v1/gate/mcp", json=message, headers=accept)
        return reply.json["result"].get("structuredContent")
