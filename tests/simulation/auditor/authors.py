"""Where Stripe's objects cannot say whose a change is. Each case is a limit in the manual."""

from .table import PAID_OR_PAYING, amount_of, same_target


def swapped(table):
    """A void names no author. Of two that were both in doubt, either may claim a late one."""
    doubted = {c.request["id"] for c in table.changes if c.request["status"] == "unknown"}
    voids = [
        request
        for request in table.requests.values()
        if request["movement"]["action"] in ("write_off", "dispute_close")
        if request["id"] in doubted
    ]
    return {
        request["id"]
        for maker in voids
        for claimer in voids
        if maker["id"] in table.made and maker["id"] in table.excused
        if maker["status"] == "failed"
        if claimer["id"] not in table.made and claimer["status"] == "executed"
        if maker["movement"]["target"] == claimer["movement"]["target"]
        for request in (maker, claimer)
    }


def tag_replaced(table, name, subscription):
    """It bears one tag. Two changes overlap only if a person wrongly said that one had failed."""
    if name in str(table.evidence.objects[subscription]):
        return False
    authors = {a.request for a in table.evidence.alterations if a.left["id"] == subscription}
    unknown = table.requests[name]["status"] == "unknown"
    return name in table.excused or (unknown and bool(authors & table.excused))


def shown_among_its_like(table, page, other, at):
    """Relayed refunds have no tag, so a page need only show as many like ones as are out."""

    def is_like(request):
        relayed = request["sender"]["kind"] == "relay"
        return relayed and same_target(request, other) and amount_of(request) == amount_of(other)

    def stands_for_one(name):
        if name in table.requests:
            return is_like(table.requests[name])
        made = table.evidence.objects.get(name, {})
        return (made.get("charge"), made.get("amount")) == (
            other["movement"]["target"],
            amount_of(other),
        )

    out = sum(is_like(request) and table.out(request, at) for request in table.requests.values())
    shown = sum(stands_for_one(name) for name, as_ in page.items() if as_ in PAID_OR_PAYING)
    return is_like(other) and shown >= out
