"""A receipt records one event, and its hash covers the one before it on the same subject."""

from dataclasses import dataclass

from chalicelib.domain.documents import JsonObject, digest

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Actor:
    """Who caused an event, and how they were known."""

    name: str
    method: str

    def __str__(self) -> str:
        return f"{self.name} ({self.method})"


GATE = Actor("gate", "automatic")
STRIPE = Actor("stripe", "api")


@dataclass(frozen=True, slots=True)
class ReceiptLink:
    # A request's id; or, for a change to the gate itself, an id made for that change.
    subject: str
    sequence: int
    hash: str

    @property
    def id(self) -> str:
        return f"rcpt_{self.subject}_{self.sequence}"


@dataclass(frozen=True, slots=True)
class Receipt:
    link: ReceiptLink
    # Exactly what was hashed.
    content: JsonObject

    @classmethod
    def issue(
        cls,
        event: str,
        details: JsonObject,
        *,
        subject: str,
        previous: ReceiptLink | None,
        by: Actor,
        now: int,
    ) -> "Receipt":
        sequence = previous.sequence + 1 if previous else 1
        content: JsonObject = {
            "object": "receipt",
            "format": FORMAT,
            "id": ReceiptLink(subject, sequence, "").id,
            "event": event,
            "created": now,
            "by": {"name": by.name, "method": str(by.method)},
            "previous": previous.hash if previous else None,
            **details,
        }
        return cls(ReceiptLink(subject, sequence, digest(content)), content)

    @property
    def event(self) -> str:
        return str(self.content["event"])

    @property
    def created(self) -> int:
        return int(str(self.content["created"]))

    @property
    def by(self) -> Actor:
        by = self.content["by"]
        assert isinstance(by, dict)
        return Actor(str(by["name"]), str(by["method"]))

    def as_json(self) -> JsonObject:
        return {**self.content, "hash": self.link.hash}
