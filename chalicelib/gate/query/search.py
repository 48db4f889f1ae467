"""Finding requests by whatever a person has to hand."""

import heapq
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from chalicelib.domain.actions.base import ACTIONS
from chalicelib.domain.actions.refund import Refund
from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.ids import is_request_id
from chalicelib.domain.requests.request import Request
from chalicelib.domain.stripe.objects import StripeObject
from chalicelib.gate.core import catalog, records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.request_summaries import search_form, search_mark
from chalicelib.gate.journal.ledgers import ledgers_about
from chalicelib.gate.query.entries import beyond, ids_in, in_pages, summaries
from chalicelib.gate.query.requests import requests_named
from chalicelib.gate.stripe.reads import Reader

# Metadata has no index, but a request's summary has a mark of each value. One page reads so many.
_KEYS_SEARCHED = 10_000
# A search among one customer's requests reads so many.
_ROWS_SEARCHED = 400
# Stripe lets any number of customers share an address.
_MAX_CUSTOMERS = 20


@dataclass(frozen=True, slots=True)
class Found:
    # The newest is first.
    requests: list[Request]
    # If the search ended before the oldest: the id of the last that it looked at, and how many.
    stopped_at: str | None = None
    looked_at: int = 0


def search(gate: Gate, wanted: str, limit: int, after: str | None = None) -> Found:
    """By an id, a customer's address, or a value in the metadata such as a ticket."""
    found = _by_id(gate, wanted, limit, after)
    if found.requests or found.stopped_at:
        return found
    if is_request_id(wanted) or re.fullmatch("(ch|py|pi|re|pyr|cus|in|sub|dp|du)_.*", wanted):
        return found
    theirs = _by_email(gate, wanted, limit, after)
    return Found(theirs) if theirs else _by_metadata(gate, wanted, limit, after)


def _by_metadata(gate: Gate, wanted: str, limit: int, after: str | None) -> Found:
    most, mark = _KEYS_SEARCHED, search_mark(wanted)
    parts = catalog.HELD, catalog.UNFINISHED, catalog.NOTABLE, catalog.ENDED
    streams = (summaries(gate, beyond(part, after, oldest_first=False), most + 1) for part in parts)
    newest = heapq.merge(*streams, key=lambda summary: summary.id, reverse=True)
    listed = list(islice(newest, most + 1))
    ids = [summary.id for summary in listed]
    marked = dict.fromkeys(summary.id for summary in listed[:most] if mark in summary.marks)
    candidates = in_pages(gate, marked, limit)
    form = search_form(wanted)
    having = (r for r in candidates if form in map(search_form, r.action.metadata.values()))
    return Found(list(islice(having, limit)), ids[most - 1] if ids[most:] else None, most)


def _by_email(gate: Gate, email: str, limit: int, after: str | None) -> list[Request]:
    if not re.fullmatch(r"[^@\s]{1,64}@[^@\s]{1,255}", email):
        return []
    # Stripe's filter minds the case.
    customers = {
        str(customer["id"])
        for spelling in dict.fromkeys((email, email.lower()))
        for customer in islice(Reader(gate).each("/v1/customers", email=spelling), _MAX_CUSTOMERS)
    }
    return _filed_under(gate, sorted(customers), limit, after)


def _by_id(gate: Gate, wanted: str, limit: int, after: str | None) -> Found:
    if not re.fullmatch("[!-~]{1,255}", wanted):
        return Found([])
    if is_request_id(wanted):
        return Found(requests_named(gate, [wanted]))
    # Only what looks like one of Stripe's ids may go into a path.
    match wanted.partition("_")[0] if re.fullmatch(r"\w+", wanted) else "":
        case "re" | "pyr":
            found = (
                Found(claimed)
                if (claimed := _claiming(gate, wanted))
                else _behind_refund(gate, wanted, after)
            )
        case "pi":
            charge = _from_stripe(gate, "payment_intents", wanted).get("latest_charge")
            found = _on_charge(gate, str(charge), after) if charge else Found([])
        case "ch" | "py":
            found = _on_charge(gate, wanted, after)
        case "in" | "sub" | "dp" | "du":
            found = _on_object(gate, wanted, after)
        case _:
            found = Found(_filed_under(gate, [wanted], limit, after))
    if found.requests or found.stopped_at:
        return replace(found, requests=found.requests[:limit])
    # A wallet's address is kept in lower case, and usually pasted with its checksum's capitals.
    if "0x" in wanted and wanted != wanted.lower():
        return _by_id(gate, wanted.lower(), limit, after)
    return Found(_claiming(gate, wanted))


def _claiming(gate: Gate, stripe_id: str) -> list[Request]:
    """The request that a person settled with this object."""
    claim = gate.read(records.claim(stripe_id))
    return requests_named(gate, [claim.request]) if claim else []


def _behind_refund(gate: Gate, refund_id: str, after: str | None) -> Found:
    """Only a refund that the gate sent has a tag. Any other is looked for through its charge."""
    refund = _from_stripe(gate, "refunds", refund_id)
    if not refund:
        return Found([])
    if tag := StripeObject.model_validate(refund).request_id:
        return Found(requests_named(gate, filter(is_request_id, [tag])))
    charge, intent = str(refund.get("charge") or ""), str(refund.get("payment_intent") or "")
    on_charge = _on_charge(gate, charge, after) if charge else Found([])
    alike = on_charge.requests + _filed_under(gate, [intent] if intent else [], 100, after)
    if own := [r for r in alike if refund_id in (r.stripe_id, r.refund_id)]:
        return Found(own)
    # One that was settled as made, or never reported on, has no id to go by.
    nameless = (r for r in alike if r.status.spent and not r.stripe_id)
    same_amount = [r for r in nameless if r.movement.money.amount == refund.get("amount")]
    return replace(on_charge, requests=same_amount)


def _on_charge(gate: Gate, charge: str, after: str | None) -> Found:
    """The requests for a charge. They are listed by customer, so that is found first."""
    if known := _remembered(gate, charge, [Refund.name]):
        party = known[0].movement.customer or charge
    else:
        party = str(_from_stripe(gate, "charges", charge).get("customer") or charge)
    return _among(gate, party, charge, known, after)


def _on_object(gate: Gate, stripe_id: str, after: str | None) -> Found:
    """An invoice, a subscription or a dispute. Only the gate's records say whose it is."""
    kinds = [name for name, kind in ACTIONS.items() if kind.target_objects]
    known = _remembered(gate, stripe_id, kinds)
    party = (known[0].movement.customer if known else None) or stripe_id
    return _among(gate, party, stripe_id, known, after)


def _remembered(gate: Gate, stripe_id: str, actions: Iterable[str]) -> list[Request]:
    ledgers = ledgers_about(gate.begin(), stripe_id, actions)
    paid = (e for ledger in ledgers for e in ledger.entries if stripe_id in (e.target, e.charge))
    return requests_named(gate, [entry.id for entry in paid if not entry.outside][-100:])


def _among(gate: Gate, party: str, target: str, known: list[Request], after: str | None) -> Found:
    """Those of a customer's requests that are for this target.

    If the customer has more than one page reads, the ledger gives older ones too.
    """
    listing = beyond(records.requests_for(party), after, oldest_first=False)
    page = gate.store.list(replace(listing, limit=_ROWS_SEARCHED))
    # Most are for another target, and are not worth decoding.
    likely = requests_named(gate, (row.key.partition for row in page.rows if target in row.body))
    found = [request for request in likely if target in _targets(request)]
    older = (request for request in known if request.id < (page.more or ""))
    found += sorted(older, key=lambda request: request.id, reverse=True)
    return Found(found, page.more, _ROWS_SEARCHED)


def _targets(request: Request) -> tuple[str | None, ...]:
    split = request.movement.split
    return request.movement.target, split.charge if split else None


def _filed_under(gate: Gate, parties: list[str], limit: int, after: str | None) -> list[Request]:
    listings = (beyond(records.requests_for(each), after, oldest_first=False) for each in parties)
    newest = heapq.merge(*(ids_in(gate, listing, limit) for listing in listings), reverse=True)
    return list(islice(in_pages(gate, newest, limit), limit))


def _from_stripe(gate: Gate, collection: str, stripe_id: str) -> JsonObject:
    """Empty if Stripe has no such object."""
    try:
        return Reader(gate).get(f"/v1/{collection}/{stripe_id}")
    except InvalidInputError:
        return {}
