"""Reading a reviewer's decision form. A link's page, the console and a list all come here."""

from collections.abc import Iterable
from dataclasses import dataclass

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.identity.reviewers import Method
from chalicelib.domain.requests.request import MAX_NOTE_CHARS
from chalicelib.domain.requests.reviews import Choice
from chalicelib.domain.requests.verdict import Reason
from chalicelib.gate.core.context import Gate
from chalicelib.gate.query.quorums import wants_passkey
from chalicelib.gate.review.decide import DecisionForm
from chalicelib.gate.signin.passkeys import request_options
from chalicelib.gate.signin.sessions import KnownReviewer
from chalicelib.web.console.visits import Visit, check_passkey


@dataclass(frozen=True, slots=True)
class Decider:
    """An approval is recorded as by passkey only if a passkey signed that very approval.

    So a session that a passkey opened is asked for it again each time.
    """

    gate: Gate
    who: KnownReviewer
    known_by: Method
    # The form that was sent or, on the page that follows, what was kept of it.
    fields: dict[str, str]
    by_link: bool = False

    @classmethod
    def of(cls, visit: Visit) -> "Decider":
        fields = visit.fields or visit.notice.kept
        return cls(visit.gate, visit.who, visit.who.session.method, fields)

    @property
    def note(self) -> str:
        return self.fields.get("note", "").replace("\r\n", "\n").strip()

    @property
    def amount(self) -> str:
        return self.fields.get("amount", "").strip()

    def prompt(self, what: str, seen: str, reasons: Iterable[Reason]) -> JsonObject | None:
        """What the approve button asks a passkey to sign, if it should ask."""
        wanted = self.known_by is Method.PASSKEY or wants_passkey(reasons, self.who.reviewer)
        if not (wanted and self.who.access.passkeys):
            return None
        return request_options(self.gate, self._purpose(what, seen), self.who)

    def form(self, what: str) -> DecisionForm:
        fields, seen = self.fields, self.fields.get("seen", "")
        if not fields.get("confirm") or fields.get("decision") not in list(Choice):
            raise InvalidInputError("Tick the box, then choose Approve or Reject.")
        if len(self.note) > MAX_NOTE_CHARS:
            raise InvalidInputError(f"Shorten your note to {MAX_NOTE_CHARS:,} characters.")
        choice, method = Choice(fields["decision"]), self.known_by
        if choice is Choice.APPROVE and (fields.get("passkey") or method is Method.PASSKEY):
            check_passkey(self.gate, self.who, self._purpose(what, seen), fields)
            method = Method.PASSKEY
        return DecisionForm(
            reviewer=self.who.reviewer,
            method=method,
            choice=choice,
            seen=seen,
            by_link=self.by_link and method is not Method.PASSKEY,
            note=self.note,
            amount=self.amount if choice is Choice.APPROVE else "",
        )

    def _purpose(self, what: str, seen: str) -> str:
        return f"{self.who.reviewer.id} approves {what} having seen {seen}"
