"""Bugs in sending, and finding out how a send ended."""

from chalicelib.domain.actions.cancellation import Cancellation
from chalicelib.domain.actions.write_off import WriteOff
from chalicelib.domain.stripe import outcomes
from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.domain.stripe.outcomes import Outcome
from chalicelib.gate.core import records
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.pay import execute
from chalicelib.gate.pay.cases import LateSendCase
from tests.simulation.outside import Mishap, Outside
from tests.simulation.planted import corners
from tests.simulation.planted.bugs import NO_WORD, found
from tests.simulation.stories import (
    observing,
    prices,
    races,
)


@found("had 2 effects", corners.one_refund, Mishap.SEND_LATE)
@found("had 2 effects", corners.one_reversal, Mishap.ERROR_THEN_EFFECT)
def a_new_key_on_each_send(monkeypatch):
    send = Outside.send

    def resend(outside, call, **options):
        return send(outside, call, **options | {"idempotency_key": outside._run.new_key()})

    monkeypatch.setattr(Outside, "send", resend)


@found("looked failed, and moved money", races, *NO_WORD)
def unknown_is_failed(monkeypatch):
    def outcome_of(reply):
        outcome = outcomes.outcome_of(reply)
        return Outcome.REFUSED if outcome is Outcome.IN_DOUBT else outcome

    monkeypatch.setattr(execute, "outcome_of", outcome_of)


@found("moved money", corners.one_refund, Mishap.SEND_LATE, Mishap.BAD_KEY)
def a_401_on_a_resend_is_failed(monkeypatch):
    def outcome_of(reply):
        outcome = outcomes.outcome_of(reply)
        return Outcome.REFUSED_BEFORE if outcome is Outcome.KEY_REFUSED else outcome

    monkeypatch.setattr(execute, "outcome_of", outcome_of)


@found("had 2 effects", corners.one_listed_call, Mishap.ERROR_WITH_EFFECT)
def sending_after_stripe_forgot_the_key(monkeypatch):
    monkeypatch.setattr(execute, "RESEND_FOR_SECONDS", 10**9)


@found("sent during a freeze", races, Mishap.SEND_LOST)
@found("relayed during a freeze", corners.observed_in_a_freeze)
@found("purchase during a freeze", corners.a_purchase_in_a_freeze)
def ignoring_the_freeze(monkeypatch):
    peek = Transaction.peek

    def never_frozen(tx, ref):
        found = peek(tx, ref)
        return None if ref == records.FREEZE else found

    monkeypatch.setattr(Transaction, "peek", never_frozen)


@found("the gate's own key", races, Mishap.KEY_OUTAGE)
@found("got a 401", observing, Mishap.KEY_OUTAGE)
def a_refused_key_is_a_refused_payment(monkeypatch):
    monkeypatch.setattr(StripeReply, "refuses_key", False)


@found("has nothing", corners.one_void, Mishap.SEND_LOST)
def a_look_takes_any_invoice_for_written_off(monkeypatch):
    monkeypatch.setattr(WriteOff, "looks_done", lambda *_: True)


@found("moved money, and is left", corners.one_delete, *NO_WORD)
def a_look_misses_a_cancellation(monkeypatch):
    monkeypatch.setattr(Cancellation, "shows_in", lambda *_: False)


@found("the key of a DELETE", corners.one_delete, Mishap.SEND_LOST)
def a_delete_is_sent_again(monkeypatch):
    monkeypatch.setattr(Cancellation, "safe_to_resend", True)


@found("went to the account ''", corners.payouts_of_a_seller)
def a_stored_call_forgets_its_account(monkeypatch):
    made = StripeCall.of

    def on_the_keys_own(method, path, params, account=None):
        return made(method, path, params, account if method == "GET" else None)

    monkeypatch.setattr(StripeCall, "of", on_the_keys_own)


@found("sent at a price of", prices, Mishap.SEND_LOST, Mishap.KEY_OUTAGE)
def a_late_send_is_not_priced_again(monkeypatch):
    monkeypatch.setattr(LateSendCase, "price_grew", False)
