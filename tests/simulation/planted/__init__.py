"""Ways to break the gate, each of which the auditor must notice."""

from . import backlogs, limits, owed_work, purchases, relays, repeats, replies, reviews, sends
from .bugs import BUGS

__all__ = [
    "BUGS",
    "backlogs",
    "limits",
    "owed_work",
    "purchases",
    "relays",
    "repeats",
    "replies",
    "reviews",
    "sends",
]
