"""The few Block Kit blocks that the gate uses.

All text is `plain_text`, in which Slack formats, links and mentions nothing. The gate's own links
are buttons.
"""

from html import escape

from chalicelib.domain.documents import JsonObject
from chalicelib.domain.text import one_line
from chalicelib.gate.core.slack_port import Message

# Slack takes 3,000 in a section, but refuses a message at about 13,000 in all.
_SECTION_CHARS = 1800
_HEADER_CHARS = 150
_CONFIRM_CHARS = 300

OPEN = "open"


def message(notification: str, *blocks: JsonObject | None) -> Message:
    """Slack may format a notification, so it must hold nobody's words but the gate's."""
    return Message(_escaped(notification), [block for block in blocks if block])


def header(line: str) -> JsonObject:
    return {"type": "header", "text": _text(line, limit=_HEADER_CHARS)}


def section(*lines: str) -> JsonObject | None:
    return {"type": "section", "text": _text(*lines)} if any(lines) else None


def context(*lines: str) -> JsonObject:
    return {"type": "context", "elements": [_text(*lines)]}


def actions(*buttons: JsonObject | None) -> JsonObject | None:
    return {"type": "actions", "elements": [*filter(None, buttons)]} if any(buttons) else None


def button(label: str, action: str, value: str) -> JsonObject:
    return {"type": "button", "text": _text(label), "action_id": action, "value": value}


def confirmed(button: JsonObject, verb: str, question: str) -> JsonObject:
    dialog: JsonObject = {
        "title": _text(f"{verb}?"),
        "text": _text(question, limit=_CONFIRM_CHARS),
        "confirm": _text(verb),
        "deny": _text("Go back"),
    }
    return button | {"confirm": dialog}


def link(label: str, url: str | None) -> JsonObject | None:
    return {"type": "button", "text": _text(label), "action_id": OPEN, "url": url} if url else None


def fits(*lines: str) -> bool:
    """Whether a section would show these whole."""
    return _length(_escaped(*lines)) <= _SECTION_CHARS


def _text(*lines: str, limit: int = _SECTION_CHARS) -> JsonObject:
    text = _escaped(*lines)
    if _length(text) > limit:
        text = text.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore")
        before, entity, after = text.rpartition("&")
        text = f"{before if entity and ';' not in after else text}…"
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(*lines: str) -> str:
    return "\n".join(escape(one_line(line), quote=False) for line in lines if line)


def _length(text: str) -> int:
    """An emoji counts as two, in case Slack counts as JavaScript does."""
    return len(text.encode("utf-16-le")) // 2
