"""Bugs in working through a list, all that an outage left, or a customer's many holds."""

from chalicelib.domain.requests.status import Status
from chalicelib.gate.core import records
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.inbound import rechecks
from chalicelib.gate.operate import recoveries
from chalicelib.gate.pay import execute
from chalicelib.gate.review import waves
from tests.simulation.planted import corners
from tests.simulation.planted.bugs import found
from tests.simulation.stories import news, outage


@found("to its customer, had ended", corners.a_whole_list)
def a_wave_has_two_for_one_customer(monkeypatch):
    monkeypatch.setattr(waves, "_touched_by", lambda _: set())


@found("might yet have left", corners.a_list_past_a_budget)
def a_wave_denies_on_what_it_has_not_sent(monkeypatch):
    monkeypatch.setattr(Transaction, "abandon", lambda _: None)


@found("had been stopped", corners.a_list_that_is_stopped)
def a_stop_is_seen_only_between_waves(monkeypatch):
    advanced = waves._Wave._advanced

    def unchecked(wave, reading):
        item = wave.batch.items[wave.batch.done]
        hold = wave._gate.read(records.request(item.request))
        if wave._unsent and hold.status is Status.HELD:
            return wave._decide(hold, wave._form(item), reading)
        return advanced(wave, reading)

    monkeypatch.setattr(waves._Wave, "_advanced", unchecked)


@found("without a fresh read of the freeze", corners.a_whole_list)
def the_pace_is_kept_after_reading_the_freeze(monkeypatch):
    time_to_send = execute._time_to_send

    def paced(gate, request, lease):
        gate.pace()
        return time_to_send(gate, request, lease)

    monkeypatch.setattr(execute, "_time_to_send", paced)


@found("not recovered soon", outage)
def a_sweep_recovers_only_one(monkeypatch):
    in_waves = recoveries._in_waves
    monkeypatch.setattr(recoveries, "_in_waves", lambda gate, due: in_waves(gate, due[:1]))


@found("never judged again", news)
def a_webhook_owes_nothing_for_the_rest(monkeypatch):
    monkeypatch.setattr(rechecks, "_enqueue", lambda *_: None)


@found("never judged again", news)
def an_event_during_a_recheck_is_lost(monkeypatch):
    owe = rechecks._enqueue

    def unless_claimed(gate, subject, holds, tx):
        owed = tx.peek(records.outbox_item(subject, "recheck"))
        return (owed and owed.claim) or owe(gate, subject, holds, tx)

    monkeypatch.setattr(rechecks, "_enqueue", unless_claimed)
