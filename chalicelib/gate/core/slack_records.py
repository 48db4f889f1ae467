"""What is pending for Slack, and what the gate remembers of it. None holds anybody's words."""

from dataclasses import dataclass, field
from enum import StrEnum

from chalicelib.domain.requests.reviews import Choice
from chalicelib.gate.core.slack_port import Place

# Besides this, an action's id is a `Choice`, or that of a button which only opens a link.
TEST_BUTTON = "test"


class Show(StrEnum):
    NEW_HOLD = "new_hold"
    CHANGE = "change"
    BURST = "burst"


@dataclass(frozen=True, slots=True)
class SlackNews:
    """A message to post or bring up to date. It is written when it is sent."""

    show: Show


@dataclass(frozen=True, slots=True, kw_only=True)
class SlackClick:
    """A button that was pressed, and has yet to be acted on."""

    user: str
    place: Place
    # None for the test message's button, which decides nothing.
    choice: Choice | None = None
    # The digest of the snapshot that the message showed.
    shown: str = ""


@dataclass(frozen=True, slots=True)
class ClickTaken:
    """Marks a click as handled, so that Slack's second delivery of it does nothing."""

    at: int


@dataclass(frozen=True, slots=True)
class SlackPost:
    place: Place


@dataclass(frozen=True, slots=True, kw_only=True)
class SlackPace:
    """How one agent's holds have lately been shown."""

    # Those that got a message of their own, each with its time.
    recent: dict[str, int] = field(default_factory=dict)
    burst_until: int = 0
    burst: Place | None = None
    # The message of the burst before, until it has been made to say that there is a later one.
    earlier_burst: Place | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SlackHealth:
    last_error: str = ""
    # Slack's Retry-After, which every worker heeds.
    paused_until: int = 0
    # The digest of the signing secret under which a click last arrived.
    proven_secret: str = ""
