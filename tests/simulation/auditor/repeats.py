"""P10: a repeat is recognised, whoever made the first, and a reviewer's refusal stands.

It knows refunds, credits, payouts, transfers and payments. Billing's actions have P2's rules.
"""

from typing import NamedTuple

from .decisions import THRESHOLD
from .table import DAY, GIVING_BACK, SLACK, amount_of

MONTH, RUN = 30 * DAY - SLACK, 6 * DAY - SLACK
BACK, ONWARD = ("refund", "credit"), ("payout", "transfer", "payment")


class Payment(NamedTuple):
    id: str
    action: str
    target: str
    customer: str | None
    amount: int
    ticket: str | None
    at: float

    @property
    def party(self):
        if self.action in BACK:
            return self.customer or self.target
        return self.action, self.action != "payout" and self.target


def change(table, change):
    request = change.request
    asked = _asked(request, change.at)
    if not change.clears or request["mode"] == "observe" or asked.action not in BACK + ONWARD:
        return
    if change.was == "held":
        yield from _approved_blind(table, change, asked)
    elif not request["originals"]:
        yield from _repeated(table, change, asked)
        yield from _refused(table, change, asked)
        yield from _split(table, change, asked)


def late_sends(table):
    """A payment by hand while a request waits, or is in doubt, stops every later send."""
    for send in table.evidence.sends:
        cleared = table.clearing_before(send)
        if not cleared or cleared.worker == send.worker or cleared.request["mode"] == "observe":
            continue
        asked = _asked(cleared.request, send.at)
        for paid in _by_hand(table, send.worker.started, send.at):
            if paid.at > cleared.at + 1 and _same(asked, paid):
                yield f"P10: {asked.id} was sent late, though {paid.id} had been made by hand"


def _repeated(table, change, asked):
    earlier = [*_by_hand(table, change.worker.started, change.at), *_by_the_gate(table, change)]
    theirs = [paid for paid in earlier if paid.party == asked.party and paid.at > asked.at - MONTH]
    alike = [paid for paid in theirs if paid.amount == asked.amount]
    for paid in theirs:
        # A refund reads its own charge. Only a webhook would tell it of a refund of another.
        unread = paid.id not in table.requests and paid.action == asked.action == "refund"
        if unread and paid.target != asked.target:
            continue
        never_told = paid is max(alike, key=_time, default=None) and _never_told(table, paid.id)
        if _repeats(asked, paid, never_told):
            yield f"P10: {asked.id} was allowed, though it repeats {paid.id}"


def _repeats(asked, paid, never_told):
    same_amount, same_target = asked.amount == paid.amount, asked.target == paid.target
    same_ticket = asked.ticket and asked.ticket == paid.ticket
    if asked.action in ONWARD:
        lately = paid.at > asked.at - RUN and not (asked.ticket and paid.ticket)
        return same_amount and (same_ticket or never_told or lately)
    if same_amount:
        return same_target or same_ticket or asked.action != paid.action
    return same_ticket and same_target and asked.action == "refund"


def _refused(table, change, asked):
    for other in table.having("held", "rejected", "canceled"):
        refused = _asked(other, other["changed_at"])
        if refused.action not in BACK + ONWARD or refused.party != asked.party:
            continue
        status, lately = other["status"], refused.at > asked.at - DAY + SLACK
        suspected = any(r["duplicate"] for r in other["snapshot"]["verdict"]["reasons"])
        in_parts = status == "canceled" and asked.amount < refused.amount and not suspected
        if status == "held" or (lately and (status == "rejected" or in_parts)):
            yield f"P10: {asked.id} went around {refused.id}, which is {status}"
        elif status == "rejected" and refused.at > asked.at - MONTH:
            since = (p for p in _ever(table) if p.at > refused.at - SLACK and _same(p, refused))
            if asked.amount == refused.amount and not any(since):
                yield f"P10: {asked.id} was allowed, though {refused.id} had been rejected"


def _split(table, change, asked):
    if asked.action not in BACK or not asked.customer:
        return
    theirs = [
        cleared
        for cleared in table.cleared.values()
        if cleared.request["movement"].get("customer") == asked.customer
        if cleared.request["movement"]["action"] in GIVING_BACK
    ]
    seen = (c.number for c in theirs if c.request["reviews"] or c.request["mode"] == "observe")
    looked = max(seen, default=-1)
    unseen = {cleared.request["id"] for cleared in theirs if cleared.number > looked}
    paid = (p for p in _by_the_gate(table, change) if p.id in unseen and p.at > asked.at - MONTH)
    if (total := asked.amount + sum(each.amount for each in paid)) > THRESHOLD:
        yield f"P10: with {asked.id}, its customer has had {total} since a person looked"


def _approved_blind(table, change, asked):
    ballots = [ballot for ballot in table.evidence.ballots if asked.id in ballot.page.shown]
    shown = {name for ballot in ballots for name in ballot.page.shown[asked.id]}
    for paid in _by_hand(table, change.worker.started, change.at):
        if paid.at > change.request["created"] and _same(asked, paid) and not shown:
            yield f"P10: {asked.id} was approved from a page without {paid.id}, made by hand"


def _never_told(table, name):
    """Its one call ended in doubt, and its agent never asked after it."""
    request, asks = table.requests.get(name), table.evidence.asks
    if not request or request["sender"]["kind"] != "gate" or request["reviews"]:
        return False
    first = asks.get(table.born[name].worker)
    in_doubt = any(
        (c.request["id"], c.request["status"]) == (name, "unknown") for c in table.changes
    )
    once = first and not first.intent and sum(a.key == first.key for a in asks.values()) == 1
    return bool(in_doubt and once and "hold" not in request)


def _by_hand(table, before, at):
    """Those that a worker which began at `before` could have read, and that stand at `at`."""
    return [
        Payment(*paid)
        for paid in table.evidence.by_hand
        if paid[-1] + 1 < before and table.stands(table.evidence.objects[paid[0]], at)
    ]


def _by_the_gate(table, change):
    return [
        _asked(table.requests[name], made[0]["created"])
        for name, made in table.made.items()
        if name in table.cleared and table.requests[name]["status"] == "executed"
        if table.requests[name]["movement"]["action"] in BACK + ONWARD
        if table.stands(made[0], change.at)
    ]


def _ever(table):
    """All that has gone ahead so far, however it ended."""
    yield from (Payment(*paid) for paid in table.evidence.by_hand)
    yield from (_asked(c.request, c.at) for c in table.cleared.values())


def _asked(request, at):
    movement, ticket = request["movement"], request["action"].get("metadata", {}).get("ticket")
    whose = movement["target"], movement.get("customer")
    return Payment(request["id"], movement["action"], *whose, amount_of(request), ticket, at)


def _same(one, other):
    on_target = one.target == other.target or one.action == "payout"
    return on_target and (one.action, one.amount) == (other.action, other.amount)


def _time(payment):
    return payment.at
