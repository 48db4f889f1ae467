"""Bugs in approvals, on a page, in a list or in Slack."""

import re
from dataclasses import replace

from chalicelib.domain.requests.batches import Item
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.reviews import ReviewSnapshot, seen_in_a_list
from chalicelib.domain.requests.verdict import Quorum
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.operate import admin
from chalicelib.gate.outbox import slack_messages
from chalicelib.gate.query.review_queue import open_holds
from chalicelib.gate.review import decide, slack_clicks
from tests.simulation.cast import lists, slack
from tests.simulation.outside import Mishap
from tests.simulation.planted import corners
from tests.simulation.planted.bugs import found
from tests.simulation.stories import (
    bulk,
    quorums,
    races,
)


@found("approved from a page that had", races)
def approving_from_a_stale_page(monkeypatch):
    monkeypatch.setattr(ReviewSnapshot, "matches", lambda *_: True)


@found("a page older than", corners.two_holds_for_a_customer)
def money_given_since_the_page_is_no_news(monkeypatch):
    matches = ReviewSnapshot.matches

    def whatever_was_given(snapshot, seen):
        return matches(snapshot, seen_in_a_list(seen, (e.id for e in snapshot.background)))

    monkeypatch.setattr(ReviewSnapshot, "matches", whatever_was_given)


@found("without a page or a list", races)
def approving_less_pays_the_whole(monkeypatch):
    monkeypatch.setattr(decide, "smaller_amount", lambda *_: None)


@found("without a page or a list", bulk)
def a_list_takes_every_hold(monkeypatch):
    start = lists.start_batch

    def with_all(gate, list_id, items, ballot):
        start(gate, list_id, [*items, *map(Item.of, open_holds(gate))], ballot)

    monkeypatch.setattr(lists, "start_batch", with_all)


@found("had been stopped", bulk)
def a_list_cannot_be_stopped(monkeypatch):
    monkeypatch.setattr(lists, "stop_batch", lambda *_: None)


@found("had been stopped", bulk)
def a_list_outlives_a_freeze(monkeypatch):
    monkeypatch.setattr(admin, "_stop_approving", lambda *_: None)


@found("have decided nothing", corners.a_click_in_a_freeze)
def a_click_is_taken_each_time_it_comes(monkeypatch):
    take = slack.take_click

    def anew(gate, subject, click, _action_ts, at):
        take(gate, subject, click, gate.nonce(), at)

    monkeypatch.setattr(slack, "take_click", anew)


@found("long after its click", corners.a_late_click)
def a_click_keeps_for_ever(monkeypatch):
    monkeypatch.setattr(slack_clicks, "APPROVAL_KEEPS_SECONDS", 10**9)


@found("a page older than", corners.two_messages_for_a_customer)
def every_message_is_current(monkeypatch):
    for module in (slack_clicks, slack_messages):
        monkeypatch.setattr(module, "digest_of", lambda _: "same")


@found("from a page with a price of", corners.a_rise_under_an_open_page)
def a_higher_price_is_no_news(monkeypatch):
    matches = ReviewSnapshot.matches

    def at_any_price(snapshot, seen):
        return matches(snapshot, re.sub(r"price=\d+", f"price={snapshot.price}", seen))

    monkeypatch.setattr(ReviewSnapshot, "matches", at_any_price)


@found("needed two leads", quorums)
def anybody_is_in_any_group(monkeypatch):
    monkeypatch.setattr(Quorum, "names", lambda *_: True)


@found("needed two leads", quorums)
def one_lead_can_approve_twice(monkeypatch):
    def adding(request, review):
        return replace(request, reviews=(*request.reviews, review))

    monkeypatch.setattr(Request, "with_review", adding)


@found("needed two leads", quorums)
def a_hold_escalates_at_once(monkeypatch):
    monkeypatch.setattr(Quorum, "named_after", lambda quorum, _: quorum.ever_named)


@found("needed two leads", corners.a_lead_leaves_after_approving)
def an_approval_outlasts_its_group(monkeypatch):
    monkeypatch.setattr(decide, "with_standing", lambda hold, _: hold)


@found("told that it was still held", corners.approving_less, Mishap.COMMIT_LATE)
def reads_after_a_commit_in_doubt_are_trusted(monkeypatch):
    monkeypatch.setattr(Transaction, "is_current", lambda _: True)
