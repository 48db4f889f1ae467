"""From JSON Logic that has passed the type check to words. Negation is moved to the facts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, Self

from chalicelib.domain.money import MAX_AMOUNT
from chalicelib.domain.text import listed, plural
from chalicelib.policy.describe.clauses import ALL, ALWAYS, ANY, NEVER, Clause, joined
from chalicelib.policy.describe.vocabulary import Vocabulary, number, text_value
from chalicelib.policy.facts import is_money
from chalicelib.policy.typecheck import Checker, Type, fact_in

_RELATIONS = {
    ">": "is more than",
    ">=": "is at least",
    "<": "is less than",
    "<=": "is at most",
    "==": "is",
    "!=": "is not",
}
_NEGATED = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "==": "!=", "!=": "=="}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}

_SYNONYMS = {"===": "==", "!==": "!=", "?:": "if"}


def split(node: Any) -> tuple[str, list[Any]]:
    """Its operator and its arguments. A plain value has neither."""
    if not isinstance(node, dict):
        return "", []
    ((operator, given),) = node.items()
    return _SYNONYMS.get(operator) or operator, given if isinstance(given, list) else [given]


def branches(given: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(given[:-1:2], given[1::2], strict=True)


def is_amount(node: Any) -> bool:
    operator, given = split(node)
    match operator:
        case "var":
            return is_money(fact_in(node))
        case "/":
            return is_amount(given[0]) and not is_amount(given[1])
        case "if":
            return any(map(is_amount, [*given[1::2], given[-1]]))
    return operator in ("+", "-", "*", "%", "min", "max") and any(map(is_amount, given))


def is_share(node: Any) -> bool:
    operator, given = split(node)
    return operator == "/" and all(map(is_amount, given))


def scaled(node: Any) -> tuple[Fraction, Any]:
    """As a positive constant, and the one thing that it multiplies."""
    operator, given = split(node)
    worked_out = [each for each in given if isinstance(each, dict)]
    constants = [exact(each) for each in given if type(each) in (int, float) and each > 0]
    scales = operator == "*" or (operator == "/" and worked_out == given[:1])
    if not (scales and len(worked_out) == 1 and len(constants) == len(given) - 1):
        return Fraction(1), node
    factor, base = scaled(worked_out[0])
    for constant in constants:
        factor = factor * constant if operator == "*" else factor / constant
    return factor, base


def exact(value: float) -> Fraction:
    return Fraction(repr(value))


@dataclass(frozen=True, slots=True)
class Reader:
    words: Vocabulary
    # The request's currency, in a part of a rule that only one currency can reach.
    currency: str | None = None

    def clause(self, node: Any, true: bool = True) -> Clause:
        """What it means for `node` to be true, or false."""
        operator, given = split(node)
        match operator:
            case "":
                return ALWAYS if node is true else NEVER
            case "var":
                return Clause(self.words.statement(fact_in(node), true))
            case "!" | "!!":
                return self._truthy(given[0], true == (operator == "!!"))
            case "and" | "or":
                inner = self._given(*given) if operator == "and" else self
                how = ALL if true == (operator == "and") else ANY
                return joined(how, (inner.clause(each, true) for each in given))
            case "if":
                cases = [
                    _case(f"when {self.clause(test)}", self._given(test).clause(then, true))
                    for test, then in branches(given)
                ]
                cases.append(_case("otherwise", self.clause(given[-1], true)))
                return Clause("the first of these cases that fits says so", tuple(cases))
            case "in":
                return self._membership(given[0], given[1], true)
        relation = operator if true else _NEGATED[operator]
        return joined(ALL if true else ANY, (self._compared(relation, *p) for p in pairwise(given)))

    def value(self, node: Any, like: Any = None) -> str:
        """`like` is what it is compared with, which says whether a bare number is money."""
        if self._type(node) is Type.BOOLEAN:
            known = {ALWAYS: "yes", NEVER: "no"}
            return known.get(clause := self.clause(node)) or f"the answer to whether ({clause})"
        operator, given = split(node)
        like = node if is_amount(node) else like
        match operator:
            case "" if isinstance(node, str):
                return text_value(node, fact_in(like))
            case "" if is_amount(like):
                return self.words.money(node, self.currency)
            case "":
                return _percent(exact(node)) if is_share(like) and node >= 0 else number(node)
            case "var":
                plain = self.words.value(fact_in(node), self.currency)
            case "if":
                cases = [
                    f"{self._given(test)._operand(then, like)} if {self.clause(test)}"
                    for test, then in branches(given)
                ]
                return f"({'; else '.join([*cases, self._operand(given[-1], like)])})"
            case "+" | "-" | "min" | "max" | "%":
                return _combined(operator, [self._operand(each, like) for each in given])
            case "*" | "/":
                plain = self._product(node)
            case "cat":
                return " followed by ".join(map(self._operand, given))
            case _:
                return _part_of(self._operand(given[0]), *given[1:])
        in_minor_units = is_amount(like) and not is_amount(node)
        return f"({plain}, in the currency's smallest unit)" if in_minor_units else plain

    def _truthy(self, node: Any, true: bool) -> Clause:
        kind = self._type(node)
        if kind is Type.BOOLEAN:
            return self.clause(node, true)
        return self._compared("!=" if true else "==", node, "" if kind is Type.TEXT else 0)

    def _compared(self, relation: str, left: Any, right: Any) -> Clause:
        if not isinstance(left, dict) and isinstance(right, dict):
            return self._compared(_MIRRORED[relation], right, left)
        if isinstance(right, bool):
            return self.clause(left, right == (relation == "=="))
        if self._type(left) is Type.BOOLEAN:
            both = "these are both true or both false", "exactly one of these is true"
            return Clause(both[relation == "!="], (self.clause(left), self.clause(right)))
        operator, given = split(right)
        if operator == "if" and fact_in(left):
            cases = (
                each for test, then in branches(given) for each in (test, {relation: [left, then]})
            )
            return self.clause({"if": [*cases, {relation: [left, given[-1]]}]})
        if fact_in(left) == "now.hour" and (time := _time_of_day(relation, right)):
            return Clause(f"the time in {self.words.zone} is {time}")
        # "5 times A is more than B" is how a rule says "A is more than 20% of B".
        (times, base), (by, other) = scaled(left), scaled(right)
        if times != 1 and is_amount(base) and not isinstance(right, dict):
            unscaled = exact(right) / times
            if unscaled.denominator == 1 and abs(unscaled) <= MAX_AMOUNT:
                return self._compared(relation, base, unscaled.numerator)
        if times != 1 and is_amount(base) and is_amount(other) and _is_round(by / times):
            sides = self.value(base), self._times(by / times, other)
        else:
            sides = self.value(left, right), self.value(right, left)
        return Clause(f" {_RELATIONS[relation]} ".join(sides))

    def _membership(self, needle: Any, among: Any, true: bool) -> Clause:
        if not isinstance(among, list):
            verb = "contains" if true else "does not contain"
            return Clause(f"{self._operand(among)} {verb} {self._operand(needle)}")
        if not among:
            return NEVER if true else ALWAYS
        if len(among) == 1:
            return self._compared("==" if true else "!=", needle, among[0])
        items = [self._operand(item, needle) for item in among]
        choices = listed(items, "or") if true else f"neither {listed(items, 'nor')}"
        return Clause(f"{self.value(needle, {'max': among})} is {choices}")

    def _product(self, node: Any) -> str:
        factor, base = scaled(node)
        if base is not node and _is_round(factor):
            return self._times(factor, base)
        operator, given = split(node)
        joint = " as a share of " if is_share(node) else " divided by "
        return (" times " if operator == "*" else joint).join(map(self._operand, given))

    def _times(self, factor: Fraction, node: Any) -> str:
        if factor == 1:
            return self.value(node)
        if factor.denominator == 1:
            return f"{factor.numerator:,} times {self._operand(node)}"
        return f"{_percent(factor)} of {self._operand(node)}"

    def _operand(self, node: Any, like: Any = None) -> str:
        """In brackets if it is itself worked out."""
        words = self.value(node, like)
        return words if split(node)[0] in ("", "var", "if") else f"({words})"

    def _given(self, *conditions: Any) -> Self:
        for operator, given in map(split, conditions):
            named = [each for each in given if isinstance(each, str)]
            if operator == "==" and named and "currency" in map(fact_in, given):
                return replace(self, currency=named[0])
            if operator == "and" and (inner := self._given(*given)) is not self:
                return inner
        return self

    def _type(self, node: Any) -> Type:
        return Checker(self.words.defined).check(node, "").type


def _case(test: str, then: Clause) -> Clause:
    return replace(then, text=f"{test}: {'' if then in (ALWAYS, NEVER) else 'only if '}{then.text}")


def _is_round(factor: Fraction) -> bool:
    """Whether a percentage with two decimals says it exactly."""
    return (factor * 10_000).denominator == 1


def _percent(share: Fraction) -> str:
    return f"{number(float(share * 100))}%"


def _combined(operator: str, operands: list[str]) -> str:
    if len(operands) == 1:
        return f"minus {operands[0]}" if operator == "-" else operands[0]
    return {
        "+": f"the sum of {listed(operands, 'and')}",
        "-": " minus ".join(operands),
        "%": f"the remainder of {' divided by '.join(operands)}",
        "min": f"the least of {listed(operands, 'and')}",
        "max": f"the greatest of {listed(operands, 'and')}",
    }[operator]


def _part_of(text: str, start: int, length: int | None = None) -> str:
    """A count from the start takes the rest, and one from the end takes the end."""
    if start:
        count = plural(abs(start), "character")
        text = f"{text} without its first {count}" if start > 0 else f"the last {count} of {text}"
    if length is None:
        return text
    count, text = plural(abs(length), "character"), f"({text})" if start else text
    return f"the first {count} of {text}" if length >= 0 else f"{text} without its last {count}"


def _time_of_day(relation: str, hour: Any) -> str | None:
    """An hour of more than 17 begins at 18:00."""
    if not isinstance(hour, int) or relation in ("==", "!="):
        return None
    edge = hour + (relation in (">", "<="))
    if not 0 < edge < 24:
        return None
    return f"{edge:02}:00 or later" if relation.startswith(">") else f"before {edge:02}:00"
