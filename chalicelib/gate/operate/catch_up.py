"""A change to the reviewers can leave open holds needing people who were never told of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from chalicelib.domain.identity.reviewers import Reviewer
from chalicelib.domain.requests.approvals import is_named, needed
from chalicelib.domain.requests.request import Request
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import Email, Occasion
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.journal.outbox import put_in_outbox
from chalicelib.gate.outbox.throttle import HANDFUL
from chalicelib.gate.query.overview import all_reviewers
from chalicelib.gate.query.review_queue import open_holds


@dataclass(frozen=True, slots=True)
class CatchUp:
    gate: Gate
    holds: Sequence[Request]
    reviewers: Sequence[Reviewer]

    @classmethod
    def read(cls, gate: Gate) -> "CatchUp":
        """These are listings, which a transaction cannot depend on, so they are read before it."""
        return cls(gate, open_holds(gate), all_reviewers(gate))

    def enqueue(self, tx: Transaction, was: Reviewer | None, becomes: Reviewer | None) -> None:
        """Whether each of them is needed is settled when the mail is sent, by the live policy."""
        untold = [(hold, who) for hold in self.holds if (who := self._untold(hold, was, becomes))]
        email = Email(Occasion.HELD, paced=True)
        emails = {hold.id: replace(email, among=tuple(sorted(who))) for hold, who in untold}
        if len(untold) > HANDFUL:
            agents = tuple(sorted({hold.agent for hold, _ in untold}))
            among = tuple(sorted({address for _, who in untold for address in who}))
            emails = {"reviewers/catch-up": replace(email, digest_of=agents, among=among)}
        name, now = f"catch-up/{self.gate.nonce()}", self.gate.now()
        for subject, content in emails.items():
            put_in_outbox(tx, subject, name, content, now, now)

    def _untold(self, hold: Request, was: Reviewer | None, becomes: Reviewer | None) -> set[str]:
        now, changed = self.gate.now(), {r.email for r in (was, becomes) if r}
        others = [reviewer for reviewer in self.reviewers if reviewer.email not in changed]
        before, after = (
            {reviewer.email for reviewer in needed(hold, [*others, *filter(None, [one])], now)}
            for one in (was, becomes)
        )
        if becomes and becomes.gains_on(was):
            after.add(becomes.email)
            if was and any(
                is_named(hold, quorum, becomes, now) and not is_named(hold, quorum, was, now)
                for quorum in hold.verdict.quorums
            ):
                before.discard(becomes.email)
        return after - before
