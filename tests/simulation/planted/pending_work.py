"""Bugs in workers, events and the log."""

from chalicelib.gate.core import records
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal import changes
from chalicelib.gate.outbox import dispatcher, sns, webhooks
from chalicelib.gate.pay import handover
from tests.simulation.outside import Mishap
from tests.simulation.planted import corners
from tests.simulation.planted.bugs import found, unconditional
from tests.simulation.stories import (
    clicks,
    races,
)


@found("waited for the sweeper", clicks)
def a_commit_wakes_nobody_for_its_event(monkeypatch):
    _no_wake_for(monkeypatch, records.WorkQueue.PUSHES)


@found("left for the sweeper to send", corners.a_host_and_a_slow_stripe)
def no_worker_takes_over_a_hurried_send(monkeypatch):
    monkeypatch.setattr(handover, "_RECOVERIES", 0)


@found("webhook waited for the sweeper", corners.with_webhooks)
def a_commit_wakes_nobody_for_a_webhook(monkeypatch):
    _no_wake_for(monkeypatch, records.WorkQueue.WEBHOOKS)


@found("webhook never heard", corners.with_webhooks, Mishap.ENDPOINT_FAILS)
def a_webhook_is_tried_once(monkeypatch):
    monkeypatch.setattr(dispatcher, "enqueue_for_webhook", lambda *_: None)


@found("out of order", corners.with_webhooks)
def a_webhook_gets_a_requests_events_all_at_once(monkeypatch):
    monkeypatch.setattr(webhooks, "_next_calls", lambda _, queue, __: queue)


@found("was not pushed", races, Mishap.NOTICE_LOST)
def an_event_is_dropped_when_sns_refuses_it(monkeypatch):
    monkeypatch.setattr(sns, "Remaining", lambda _: None)
    monkeypatch.setattr(dispatcher, "Remaining", lambda _: None)


@found("each receipt exactly once", clicks)
def only_a_first_receipt_is_marked_unsealed(monkeypatch):
    mark = changes.mark_unsealed

    def the_first(tx, receipt):
        return receipt.link.sequence == 1 and mark(tx, receipt)

    monkeypatch.setattr(changes, "mark_unsealed", the_first)


@found("each receipt exactly once", corners.many_sweepers, Mishap.TORN_READ)
def no_condition_on_the_marks_of_unsealed_receipts(monkeypatch):
    unconditional(monkeypatch, sort="unsealed/")


def _no_wake_for(monkeypatch, queue):
    urgent = Transaction.urgent

    def but_that_queue(tx, now):
        return [owed for owed in urgent(tx, now) if owed.queue != queue]

    monkeypatch.setattr(Transaction, "urgent", but_that_queue)
