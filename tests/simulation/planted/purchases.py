"""Bugs in cards."""

from dataclasses import replace

from chalicelib.domain.requests.request import Request
from chalicelib.gate.inbound import cards
from chalicelib.gate.pay import assess
from tests.simulation.planted import corners
from tests.simulation.planted.bugs import found, unconditional
from tests.simulation.stories import (
    shopping,
)


@found("no allowance or approval of its own", shopping)
def a_card_approval_is_never_used_up(monkeypatch):
    monkeypatch.setattr(cards, "record", lambda _gate, _tx, request, _by: request)


@found("no allowance or approval of its own", shopping)
def no_condition_on_a_card_approval(monkeypatch):
    unconditional(monkeypatch, "gr_", "history/", "payees/")


@found("more than a day after", shopping)
def a_card_approval_never_lapses(monkeypatch):
    monkeypatch.setattr(Request, "too_late_to_act", lambda *_: False)


@found("had dropped cards", corners.a_purchase_after_cards_are_dropped)
def a_card_approval_outranks_a_denial(monkeypatch):
    def as_when_approved(gate, tx, case):
        return replace(assess.assess(gate, tx, case), snapshot=case.request.snapshot)

    monkeypatch.setattr(cards, "assess", as_when_approved)


@found("is left executed", shopping)
def ignoring_reversals(monkeypatch):
    monkeypatch.setattr(cards, "fail", lambda *_: None)


@found("does not count it", shopping)
def ignoring_purchases_after_a_timeout(monkeypatch):
    monkeypatch.setattr(cards, "_note_unjudged", lambda *_: None)
