"""Reading a set of exports. Every row is read, or counted with the reason why it was not."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from chalicelib.domain.errors import InvalidInputError, did_you_mean
from chalicelib.domain.text import quoted
from chalicelib.shadow.exports.amounts import CellError
from chalicelib.shadow.exports.cells import Cells, ReadOptions
from chalicelib.shadow.exports.columns import ABSENT, Heading, is_header, keyword
from chalicelib.shadow.exports.joining import Joiner
from chalicelib.shadow.exports.kinds import OF_TRANSACTIONS, Export
from chalicelib.shadow.exports.rows import READERS
from chalicelib.shadow.exports.tables import tables_in
from chalicelib.shadow.exports.transactions import OUTFLOWS
from chalicelib.shadow.past import Past

# More than this and the file is not what it was taken for.
_MAX_UNREADABLE = 1000


def read_exports(paths: Sequence[Path], options: ReadOptions, since: int = 0) -> Past:
    joiner = Joiner()
    past = joiner.past
    past.since = since
    tables = [table for path in paths for table in tables_in(path, options.encoding, past.warn)]
    exports = [Cells(table, options) for table in tables]
    _check_agent_column(exports, options.agent_column)
    check_coverage(exports)
    # Balance rows go first: the other exports add to them.
    for cells in sorted(exports, key=lambda cells: cells.export not in OF_TRANSACTIONS):
        _read(cells, joiner)
        past.sources.append(f"{cells.table.name} ({cells.export})")
        _warn_of_guesses(cells, past)
    joiner.finish(with_refunds=shows_refunds(exports))
    past.warnings += blind_spots(exports)
    lost = [reason for reason, rows in past.skipped.items() if rows.worrying]
    if lost and not past.outflows:
        raise InvalidInputError(f"{lost[0]}. No outflow could be read.")
    for outflow in takewhile(lambda outflow: outflow.created < since, past.outflows):
        past.skip("Outflows before --since, read only to fill the windows", outflow.id)
    return past


def _read(cells: Cells, joiner: Joiner) -> None:
    read_row, past, at, name = READERS[cells.export], joiner.past, cells.at, cells.table.name
    width, unreadable = len(cells.table.header), []
    if cells.export is Export.DISPUTES:
        past.other_disputes = ()
    for line, row in cells.table.rows():
        spills = len(row) > width and "".join(row[width:]).strip()
        row += [""] * (width - len(row) + 1) if len(row) < width else [""]
        row_id = row[at.id].strip()
        try:
            if spills:
                raise CellError("more cells than the header has, as if a separator were not quoted")
            if row_id or "".join(row).strip():
                read_row(cells, joiner, row, row_id or f"line {line}")
        except CellError as error:
            dated = any(map(str.isdigit, row[at.created]))
            if is_header(row):
                past.skip("The header, again", "")
                joiner.forget_row_names()
            elif spills or dated or "_" in row_id or keyword(row[at.kind]) in OUTFLOWS:
                unreadable.append(f"{name}, line {line}: {error}")
                past.skip(unreadable[-1], row_id, worrying=True)
            else:
                past.skip("Rows with no id or date, such as totals and notes", f"line {line}")
            if len(unreadable) > _MAX_UNREADABLE:
                raise InvalidInputError(f"{unreadable[0]}. Too many rows are unreadable.") from None
        except InvalidInputError as error:
            raise InvalidInputError(f"{name}, line {line}: {error}") from None
    joiner.end_of_table()


def _check_agent_column(exports: list[Cells], given: str | None) -> None:
    if given and all(cells.agent == ABSENT for cells in exports):
        names = [Heading.of(cell).name for cells in exports for cell in cells.table.header]
        hint = did_you_mean(given.casefold(), names) or " Export them again with metadata."
        raise InvalidInputError(f"--agent-column: no file has a column {quoted(given)}.{hint}")


def _warn_of_guesses(cells: Cells, past: Past) -> None:
    name = cells.table.name
    if cells.zone_was_assumed:
        past.warn(f"{name} names no time zone, so UTC was assumed. --timezone sets another.")
    if cells.dates.days_only:
        past.warn(f"{name} has dates with no time of day, so windows may be out by a day.")
    if cells.table.guessed_encoding and cells.reads_text:
        past.warn(f"{name} is not UTF-8, and was read as Windows-1252. --encoding sets another.")


def check_coverage(exports: Sequence[Cells]) -> None:
    """Refuses files that could show no outflow at all, or would show one twice."""
    kinds, first = {cells.export for cells in exports}, exports[0].table.name
    if kinds == {Export.DISPUTES}:
        raise InvalidInputError(
            f"{first} is the disputes export, which has no refunds, payouts or transfers. "
            "Give the balance history with it."
        )
    if kinds <= {Export.DISPUTES, Export.PAYMENTS} and not shows_refunds(exports):
        name = next(cells.table.name for cells in exports if cells.export is Export.PAYMENTS)
        raise InvalidInputError(
            f"{name} is a payments export with no column Amount Refunded, so it cannot show "
            "refunds. Give the balance history with it, or export it again with that column."
        )
    for cells in exports:
        nameless = cells.export is Export.BALANCE and cells.at.id == ABSENT
        if nameless and len(exports) > 1:
            raise InvalidInputError(
                f"{cells.table.name} has no id column, so rows that are also in another file "
                "would count twice. Export it again with that column, or give it alone."
            )
        if cells.export is Export.ONE_PAYOUT and Export.BALANCE in kinds:
            raise InvalidInputError(
                f"{cells.table.name} has no ids of balance transactions, so rows that are also in "
                "the balance history would count twice. Leave it out."
            )


def shows_refunds(exports: Sequence[Cells]) -> bool:
    return any(
        cells.export in (*OF_TRANSACTIONS, Export.REFUNDS)
        or (cells.export is Export.PAYMENTS and cells.at.refunded != ABSENT)
        for cells in exports
    )


def blind_spots(exports: Sequence[Cells]) -> Iterator[str]:
    for cells in exports:
        if cells.is_empty:
            yield f"{cells.table.name} has a header and no rows. Check the export's dates."
    if not shows_refunds(exports):
        yield "These exports cannot show refunds, so none was reviewed. The balance history can."
    if any(cells.export is Export.ONE_PAYOUT for cells in exports):
        yield (
            "A payout's transactions cannot show a refund that repeats one in a payout which was "
            "not given. The balance history can."
        )
