"""Bugs in recognising a repeat, and in keeping to a reviewer's refusal."""

from dataclasses import replace

from chalicelib.domain.actions.base import Action
from chalicelib.domain.actions.subject import Seen
from chalicelib.domain.actions.transfer import Transfer
from chalicelib.domain.ledger import ledger, matcher
from chalicelib.domain.ledger.matcher import Matcher
from chalicelib.domain.requests.request import Request
from chalicelib.gate.core import records
from chalicelib.gate.pay import assess, recover
from tests.simulation.outside import Mishap
from tests.simulation.planted import corners
from tests.simulation.planted.bugs import found
from tests.simulation.stories import weeks


@found("P10", weeks)
def only_a_day_is_remembered(monkeypatch):
    monkeypatch.setattr(Matcher, "_as_repeat", lambda *_: ())


@found("though it repeats", corners.a_ticket_on_two_charges)
def tickets_are_not_compared(monkeypatch):
    monkeypatch.setattr(matcher, "same_ticket", lambda *_: False)


@found("though it repeats", corners.a_transfer_a_week_later, Mishap.SEND_REPLY_LOST)
def every_agent_is_taken_to_have_heard(monkeypatch):
    monkeypatch.setattr(Request, "unanswered", False)


@found("though it repeats cbtxn_", weeks)
def credits_by_hand_are_not_read(monkeypatch):
    monkeypatch.setattr(Action, "look_up_party", lambda *_, **__: Seen())


@found("from a page without", corners.a_hold_that_is_paid_by_hand)
def transfers_by_hand_are_not_read(monkeypatch):
    monkeypatch.setattr(Transfer, "look_up_party", lambda *_, **__: Seen())


@found("was sent late", corners.a_late_credit, Mishap.SEND_LOST)
def a_late_send_is_not_judged(monkeypatch):
    monkeypatch.setattr(recover, "judge_again", lambda gate, name, *_: _stored(gate, name))


@found("had been rejected", corners.a_refusal_and_a_week)
def a_rejection_lasts_a_day(monkeypatch):
    monkeypatch.setattr(Matcher, "_goes_around", lambda *_: False)


@found("which is canceled", corners.a_hold_in_parts)
def a_withdrawn_hold_is_forgotten(monkeypatch):
    kept = ledger._kept_seconds
    monkeypatch.setattr(ledger, "_kept_seconds", lambda e: -1e9 if e.abandoned else kept(e))


@found("since a person looked", weeks)
def amounts_are_not_added_up(monkeypatch):
    find = assess.find_precedent
    monkeypatch.setattr(assess, "find_precedent", lambda *a: replace(find(*a), unreviewed={}))


def _stored(gate, request_id):
    return gate.read(records.request(request_id))
