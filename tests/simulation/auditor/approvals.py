"""P3: a hold is decided only by a reviewer who had it, as it now is, on a page or in a list."""

from .authors import shown_among_its_like
from .table import PAID_OR_PAYING, amount_of, same_customer, same_target


def check(table, change):
    request, status = change.request, change.request["status"]
    name, approves, less = request["id"], change.clears, None
    if change.clears and change.worker in table.evidence.left_held:
        yield f"P7: {name} went ahead, and its reviewer was told that it was still held"
    if change.was is None and request["originals"]:
        name, approves, less = request["originals"][0]["request"], True, amount_of(request)
        ended = table.latest[name]
        if (ended.number, ended.request["status"]) != (change.number, "rejected"):
            yield f"P1: {request['id']} replaces {name}, which did not end in the same commit"
    elif change.was != "held" or not (change.clears or status == "rejected"):
        return
    elif replaced_by := request.get("replaced_by"):
        approves, less = True, replaced_by["money"]["amount"]
    ballots = [
        ballot
        for ballot in table.evidence.ballots
        if name in ballot.page.shown and (ballot.approves, ballot.less) == (approves, less)
        if ballot.worker in (None, change.worker) and ballot.cast_after <= change.number
    ]
    ballots = [ballot for ballot in ballots if ballot.worker] or ballots
    if not ballots:
        yield f"P3: {request['id']} became {status} without a page or a list that said so"
    else:
        # Two lists can have the same hold, and one good ballot is enough.
        yield from min(
            (list(_faults(table, change, b, b.page.shown[name])) for b in ballots), key=len
        )


def _faults(table, change, ballot, page):
    if _after_its_halt(table, change, ballot):
        yield f"P3: {change.request['id']} was decided by a list that had been stopped"
    if change.clears:
        yield from unseen(table, change, ballot, page)


def unseen(table, change, ballot, page):
    request, name = change.request, change.request["id"]
    if amount_of(request) > (price := ballot.page.prices.get(name, amount_of(request))):
        yield f"P3: {name} went for {amount_of(request)}, from a page with a price of {price}"
    for other in table.requests.values():
        if other["id"] == name or not table.out(other, change.at):
            continue
        shown = page.get(other["id"])
        seen = shown in PAID_OR_PAYING or shown_among_its_like(table, page, other, change.at)
        if same_target(request, other) and not seen:
            yield f"P3: {name} was approved from a page that had {other['id']} as {shown}"
        since = table.cleared[other["id"]].number >= ballot.page.shown_after
        if since and same_customer(request, other) and other["id"] not in ballot.page.shown:
            yield f"P3: {name} was approved from a page older than {other['id']}, to its customer"


def _after_its_halt(table, change, ballot):
    """A worker may finish the one item that it has begun, and no other."""
    halted_at = table.evidence.halted_at.get(ballot.list_id)
    if halted_at is None or change.at <= halted_at:
        return False
    return change.worker.started > halted_at or any(
        earlier.worker == change.worker and earlier.at > halted_at
        for earlier in table.changes
        if earlier.was == "held" and earlier.request["id"] in ballot.page.shown
        if earlier.clears or earlier.request["status"] == "rejected"
    )
