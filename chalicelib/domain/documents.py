"""Strict JSON parsing, text decoding, and the canonical digest of a JSON value."""

import hashlib
import json
import math
import re
from typing import NoReturn, TypeAlias

import rfc8785
from pydantic import JsonValue

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.text import quoted

Json: TypeAlias = JsonValue
JsonObject: TypeAlias = dict[str, JsonValue]

MAX_DEPTH = 32

_STRING_OR_BRACKET = re.compile(
    r'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])', re.DOTALL
)
_SORTED_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# A fraction, NaN, Infinity, an exponent or a huge number, once every digit is a zero.
_ODD_NUMBERS = (b".", b"N", b"I", b"0e", b"0" * 16)


class TooDeepError(InvalidInputError):
    pass


def parse_object(source: bytes | str, *, max_depth: int = MAX_DEPTH) -> JsonObject:
    """Parse a JSON object, refusing whatever two parsers could disagree about."""
    try:
        # A body that is sent from a file saved on Windows may begin with a byte order mark.
        text = source.decode().removeprefix("\ufeff") if isinstance(source, bytes) else source
        _check_depth(text, max_depth)
        value = json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_no_constant)
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"Byte {error.start} is not UTF-8. Send UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InvalidInputError(f"Not valid JSON at {place}: {error.msg}.") from None
    except ValueError:
        raise InvalidInputError("A number has too many digits.") from None
    if not isinstance(value, dict):
        raise InvalidInputError("Expected a JSON object, in braces.")

    level: list[Json] = [value]
    while level:
        level = [child for parent in level for child in _children(parent)]
        for child in level:
            _check_scalar(child)
    return value


def decode_text(source: bytes) -> str:
    """Of a file that begins in ASCII. Windows tools write a byte order mark, and often UTF-16."""
    try:
        return source.decode(json.detect_encoding(source))
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None


def digest(value: Json) -> str:
    """SHA-256, in hex, of the value's RFC 8785 form."""
    return hashlib.sha256(canonical(value)).hexdigest()


def canonical(value: Json) -> bytes:
    return _quickly_canonical(value) or rfc8785.dumps(value)


def _quickly_canonical(value: Json) -> bytes | None:
    """The same bytes in a fifth of the time, for ASCII with no fraction and no huge number."""
    text = _SORTED_JSON.encode(value)
    if not text.isascii() or "\\" in text:
        return None
    bare = "".join(text.split('"')[::2]).encode().translate(_AS_ZEROS)
    return None if any(odd in bare for odd in _ODD_NUMBERS) else text.encode()


def _check_depth(text: str, max_depth: int) -> None:
    """Before parsing: where a library has raised the recursion limit, depth crashes the process."""
    if text.count("[") + text.count("{") <= max_depth:
        return
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth > max_depth:
            raise TooDeepError(f"JSON may nest at most {max_depth} levels deep.")


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    result: JsonObject = {}
    for key, value in pairs:
        if key in result:
            raise InvalidInputError(f"The key {quoted(key)} appears twice. Give it once.")
        result[key] = value
    return result


def _no_constant(name: str) -> NoReturn:
    raise InvalidInputError(f"`{name}` is not a JSON number.")


def _children(value: Json) -> list[Json]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _check_scalar(value: Json) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInputError("A number is too large.")
    if isinstance(value, str) and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidInputError(f"{quoted(value)} holds half of a surrogate pair.") from None
