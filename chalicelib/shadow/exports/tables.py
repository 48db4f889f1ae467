"""From a file, however it was saved, to rows of text under a header."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeAlias

from charset_normalizer import from_fp

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.text import quoted
from chalicelib.shadow.exports.columns import is_header
from chalicelib.shadow.exports.workbooks import sheets_in

Row: TypeAlias = list[str]

MAX_ROW_CHARACTERS = 100_000
MAX_PIPED_MEGABYTES = 300

_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 100
# A zip (.xlsx, .ods), and the older .xls.
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WESTERN = "cp1252"
# What spreadsheets save in. Other code pages cannot be told apart by a few names in metadata.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", _WESTERN]


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    header: Row
    # Each row below the header, with its line. It can be read again, to settle a doubt.
    rows: Callable[[], Iterator[tuple[int, Row]]]
    guessed_encoding: bool = False


def tables_in(path: Path, encoding: str | None, warn: Callable[[str], None]) -> list[Table]:
    try:
        opened = _opener(path)
        with opened() as file:
            if file.read(4) in _WORKBOOK_MARKS:
                return _sheets(path, file, warn)
            file.seek(0)
            fits = () if encoding else from_fp(file, cp_isolation=_ENCODINGS, threshold=math.inf)
            names = [each.encoding for each in fits] or [_WESTERN]
            # Valid UTF-8 is never Western, though a few symbols can make that look likelier.
            found = encoding or ("utf_8" if names[0] == _WESTERN and "utf_8" in names else names[0])
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None

    def text() -> io.TextIOWrapper:
        return io.TextIOWrapper(opened(), found, errors="replace", newline="")

    try:
        with text() as lines:
            header, above, separator = _find_header(path, lines)
    except UnicodeError:
        raise InvalidInputError(f"{path} is not in {found}. Try it without --encoding.") from None

    def rows() -> Iterator[tuple[int, Row]]:
        with text() as lines:
            yield from _parsed(path, lines, separator, above)

    return [Table(path.name, header, rows, guessed_encoding=not encoding and found == _WESTERN)]


def _opener(path: Path) -> Callable[[], BinaryIO]:
    if path.is_file():
        return lambda: path.open("rb")
    # A pipe can be read only once.
    with path.open("rb") as pipe:
        content = pipe.read(MAX_PIPED_MEGABYTES * 10**6)
        if pipe.read(1):
            raise InvalidInputError(
                f"{path} gives over {MAX_PIPED_MEGABYTES} MB, the most for a pipe. Give a file."
            )
    return partial(io.BytesIO, content)


def _find_header(path: Path, file: io.TextIOWrapper) -> tuple[Row, int, str]:
    """The header, its line, and the separator that makes a header of it."""
    separators, first = _SEPARATORS, ""
    for number in range(1, _MAX_LINES_ABOVE_HEADER + 1):
        line = file.readline(MAX_ROW_CHARACTERS + 1)
        too_long, line = len(line) > MAX_ROW_CHARACTERS, line.lstrip("\ufeff")
        if declared := re.match(r'"?sep=([^"\r\n])', line, re.IGNORECASE):
            separators = declared[1] + separators
        first = first or line.strip()
        if too_long:
            raise _no_header(
                path, f" Line {number} is over {MAX_ROW_CHARACTERS:,} characters long."
            )
        for separator in separators:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if is_header(cells):
                return cells, number, separator
    if not first:
        raise InvalidInputError(f"{path} is empty. Export it again.")
    raise _no_header(path, f" It begins {quoted(first)}.")


def _parsed(
    path: Path, file: io.TextIOWrapper, separator: str, above: int
) -> Iterator[tuple[int, Row]]:
    line, length = above + 1, 0

    def lines() -> Iterator[str]:
        nonlocal length
        while text := file.readline(MAX_ROW_CHARACTERS + 1):
            length += len(text)
            if length > MAX_ROW_CHARACTERS:
                raise InvalidInputError(
                    f"{path}, line {line}: the row is over {MAX_ROW_CHARACTERS:,} characters long, "
                    "or a quotation mark is never closed. Mend that row, or export the file again."
                )
            yield text

    for _ in range(above):
        file.readline()
    # Strict, because a stray quote would otherwise swallow the rows below it without a word.
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield line, row
            line, length = above + reader.line_num + 1, 0
    except csv.Error as error:
        raise InvalidInputError(
            f"{path}, line {line}: a quotation mark is out of place or never closed ({error}). "
            "Mend that row, or export the file again."
        ) from None


def _sheets(path: Path, file: BinaryIO, warn: Callable[[str], None]) -> list[Table]:
    def rows(sheet: list[bytes], above: int = 0) -> Iterator[tuple[int, Row]]:
        return enumerate(map(json.loads, islice(sheet, above, None)), above + 1)

    sheets, tables = sheets_in(path, file), []
    for title, sheet in sheets.items():
        if not sheet:
            continue
        name = f"{path.name}, sheet {quoted(title)}" if len(sheets) > 1 else path.name
        top = islice(rows(sheet), _MAX_LINES_ABOVE_HEADER)
        if found := next(((line, row) for line, row in top if is_header(row)), None):
            tables.append(Table(name, found[1], partial(rows, sheet, found[0])))
        else:
            warn(f"{name} was not read: it has no header of a Stripe export.")
    if not tables:
        raise _no_header(path, "")
    return tables


def _no_header(path: Path, detail: str) -> InvalidInputError:
    return InvalidInputError(
        f"{path} has no header of a Stripe export, with columns such as id, Type, Amount, "
        f"Currency and Created (UTC).{detail} Export the balance history from the Dashboard, "
        "and keep the columns' names."
    )
