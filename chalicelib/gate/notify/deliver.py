"""Delivering the outbox, at least once. An item is deleted only after it has gone."""

from collections.abc import Sequence
from dataclasses import replace

from chalicelib.domain.identity.reviewers import Reviewer
from chalicelib.domain.requests.request import Request
from chalicelib.domain.text import DAY
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.outbox_records import Email, Occasion, OutboxItem
from chalicelib.gate.core.ports import Push, UnavailableError
from chalicelib.gate.core.readable import readable
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.core.urls import public_url
from chalicelib.gate.journal.outbox import overtaken
from chalicelib.gate.notify.attempts import attempt, claimed, put_off, swap
from chalicelib.gate.notify.audience import readers_of
from chalicelib.gate.notify.emails import MailSettings, write
from chalicelib.gate.notify.throttle import goes_alone
from chalicelib.gate.query.quorums import with_current_quorums
from chalicelib.gate.query.review_queue import needing_people

# Once somebody has been told, an address that keeps failing is given up on after this long.
_KEEP_TRYING_SECONDS = 3 * DAY


def publish(gate: Gate, items: Sequence[OutboxItem]) -> None:
    def send(mine: Sequence[OutboxItem]) -> Sequence[bool]:
        return gate.topic.publish([n.content for n in mine if isinstance(n.content, Push)])

    attempt(gate, [item for item in items if isinstance(item.content, Push)], send)


def post(gate: Gate, item: OutboxItem) -> bool:
    """Whether this was an email, and was tried. It is claimed first, so one worker mails it."""
    email = item.content
    if not isinstance(email, Email) or item.due_at > gate.now() or gate.time_left() <= 0:
        return False
    paced = replace(email, paced=True)
    mine = claimed(gate, replace(item, content=paced))

    def claim(tx: Transaction) -> bool:
        ref = records.outbox_item(item.subject, item.name)
        tx.load(ref, records.request(item.subject))
        unpaced = tx.peek(ref) == item and not email.paced
        if unpaced and not goes_alone(gate, tx, item, email.occasion):
            return False
        return swap(tx, item, mine)

    if not gate.transact(claim):
        return False
    left = _mail(gate, mine, paced)
    gate.with_at_least(1).transact(lambda tx: swap(tx, mine, left))
    return True


def mail_settings(gate: Gate) -> MailSettings | None:
    settings = gate.read(records.SETTINGS)
    url = public_url(gate, settings)
    return MailSettings(settings.sender, url) if settings and url else None


def _mail(gate: Gate, item: OutboxItem, email: Email) -> OutboxItem | None:
    """Send the email to those who have not had it. Returns what is still owed."""
    requests = [] if email.bulletin else _about(gate, item, email)
    if not (requests or email.bulletin):
        return None
    settings = mail_settings(gate)
    if settings is None:
        log.error("mail for %s stays owed: the sender or the public URL is not set", item.subject)
        return put_off(gate, item)

    reviewers = sorted(readable(Reviewer, gate.rows(records.REVIEWERS)), key=lambda r: r.email)
    readers = readers_of(email, requests, reviewers, gate.now())
    sent_to, failed = list(email.sent_to), False
    for to, theirs in readers.items():
        if to.email not in sent_to and gate.time_left() > 0:
            try:
                gate.mailer.send(write(gate, email, theirs, to, settings))
                sent_to.append(to.email)
            except UnavailableError as error:
                log.error("mail for %s to reviewer %s failed: %s", item.subject, to.id, error)
                failed = True

    everyone = all(reviewer.email in sent_to for reviewer in readers)
    if sent_to and (everyone or gate.now() > item.created + _KEEP_TRYING_SECONDS):
        return None
    if not readers and (email.among or email.occasion is Occasion.ESCALATED):
        return None
    if not readers:
        log.error("mail for %s stays owed: no reviewer may decide it", item.subject)
    rest = replace(item, content=replace(email, sent_to=tuple(sent_to)))
    # If only time was lacking, it is due at once, which wakes a worker.
    if len(sent_to) > len(email.sent_to) and not failed:
        return replace(rest, due_at=gate.now(), claim=None)
    return put_off(gate, rest)


def _about(gate: Gate, item: OutboxItem, email: Email) -> list[Request]:
    tx, occasion = gate.begin(), email.occasion
    if email.digest_of:
        found = needing_people(gate, email.digest_of, occasion)
    else:
        request = tx.require(records.request(item.subject))
        found = [] if overtaken(request, occasion, gate.now()) else [request]
    return [with_current_quorums(gate, tx, request) for request in found]
