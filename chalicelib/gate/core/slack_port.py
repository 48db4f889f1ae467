"""What the use cases need from Slack."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from chalicelib.domain.documents import JsonObject
from chalicelib.gate.core.ports import UnavailableError

# One call may take this long, so that several fit in an invocation.
SLACK_TIMEOUT_SECONDS = 4


class SlackError(UnavailableError):
    """`code` is Slack's own. With none Slack did not answer, and the call may have worked."""

    def __init__(self, code: str = "", retry_after_seconds: int = 0) -> None:
        super().__init__(f"Slack answered {code}." if code else "Slack could not be reached.")
        self.code = code
        self.retry_after_seconds = retry_after_seconds


class Place(NamedTuple):
    """Where a message is. Slack names it by its timestamp."""

    channel: str
    ts: str


@dataclass(frozen=True, slots=True)
class Message:
    # What a notification shows.
    text: str
    blocks: list[JsonObject]


@dataclass(frozen=True, slots=True, kw_only=True)
class SlackUser:
    email: str | None
    of_this_workspace: bool
    guest: bool
    bot: bool
    deactivated: bool
    email_confirmed: bool

    @property
    def unfit(self) -> str | None:
        """Why this account's email address cannot be trusted, if it cannot."""
        faults = {
            "belongs to another workspace": not self.of_this_workspace,
            "is deactivated": self.deactivated,
            "is a bot": self.bot,
            "is a guest": self.guest,
            "has no confirmed email address": not (self.email and self.email_confirmed),
        }
        return next((fault for fault, found in faults.items() if found), None)


class Slack(Protocol):
    """Each call is one attempt, and raises `SlackError` if that fails."""

    def channel(self) -> str:
        """Where holds go, or nothing if the gate has no Slack. It does not call Slack."""
        ...

    def signed(self, body: bytes, timestamp: str, signature: str, now: float) -> bool:
        """Whether Slack signed this very body, within five minutes of now."""
        ...

    def post(self, message: Message) -> Place: ...

    def update(self, place: Place, message: Message) -> None: ...

    def whisper(self, channel: str, user: str, message: Message) -> None:
        """Show a message to one person only."""
        ...

    def user(self, user_id: str) -> SlackUser: ...
