"""The numbers behind a reason: each that its rule read, in words."""

from collections.abc import Iterable

from chalicelib.domain.money import Money
from chalicelib.domain.requests.verdict import Reason, Verdict
from chalicelib.policy.describe.vocabulary import Vocabulary
from chalicelib.policy.facts import is_money, type_of
from chalicelib.policy.policy import Policy


def figures(policy: Policy, reason: Reason, verdicts: Iterable[Verdict]) -> list[tuple[str, str]]:
    """Labels and numbers. Of several verdicts, only those on which they all agree."""
    rule = next((rule for rule in policy.rules if rule.reason.code == reason.code), None)
    read = rule.condition.reads if rule else ()
    # The page leads with the amount, and with how long a coupon lasts.
    numbers = [
        name for name in read if type_of(name) is int and name not in ("amount", "coupon.months")
    ]
    words, every, lines = Vocabulary(policy), [verdict.facts for verdict in verdicts], []
    for name in numbers:
        shown = {
            _figure(name, int(facts[name]), str(facts["currency"])) if name in facts else None
            for facts in every
        }
        if len(shown) == 1 and (figure := shown.pop()):
            label = words.name(name)
            lines.append((label[0].upper() + label[1:], figure))
    return lines


def _figure(name: str, number: int, currency: str) -> str:
    return str(Money(number, currency)) if is_money(name) else f"{number:,}"
