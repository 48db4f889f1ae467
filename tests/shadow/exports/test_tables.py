"""Files as people really have them give the same answers as clean ones, or say why not."""

import csv
import io
import os
import re
from contextlib import suppress
from datetime import datetime

import openpyxl
import pytest

from chalicelib.sandbox.browser import Page
from chalicelib.shadow.exports.tables import tables_in
from tests.support.command import payonce
from tests.support.exports import (
    ANSWERS,
    BALANCE,
    SAMPLES,
    answers,
    codes,
    refusal,
    review,
    rows_accounted_for,
    rule,
    write,
    write_policy,
)

CLEAN = (SAMPLES / "balance_history.csv").read_text(encoding="utf-8")
ROWS = list(csv.reader(io.StringIO(CLEAN)))
GOOD = "txn_1,refund,ch_A,-30.00,usd,2026-11-14 10:00"


def saved(rows=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


RESAVED = {
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "a sep= line": "sep=^\n" + saved(delimiter="^"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "a space after each separator": CLEAN.replace(",", ", "),
    "a title and empty rows": '"Stripe, November\n\n' + CLEAN.replace("\n", "\n,,\n \n"),
    "columns reversed": saved([row[::-1] for row in ROWS]),
    "oldest first": saved([ROWS[0], *ROWS[:0:-1]]),
    "another letter case": CLEAN.replace(CLEAN[:230], CLEAN[:230].upper()).replace(
        ",refund", ",Refund"
    ),
    "trailing cells trimmed": re.sub(r",+\n", "\n", CLEAN),
    "a row of totals": CLEAN + "Total,,,1089.97\n",
    "pasted together twice": CLEAN + CLEAN,
    "a line break in a cell": CLEAN.replace("Annual plan", '"Annual\nplan"'),
    "accountants' negatives": re.sub(r"-([0-9.]+)(?=,)", r"(\1)", CLEAN),
}


@pytest.mark.parametrize("how", RESAVED)
def test_a_resaved_file_gives_the_same_answers(tmp_path, how):
    (tmp_path / "saved.csv").write_bytes(RESAVED[how].encode())
    result = review(tmp_path / "saved.csv")
    assert answers(result) == ANSWERS
    assert not any("line" in entry["reason"] for entry in result["skipped"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "mac_roman"])
def test_any_encoding_gives_the_same_answers(tmp_path, encoding):
    (tmp_path / "saved.csv").write_bytes(CLEAN.encode(encoding))
    assert answers(review(tmp_path / "saved.csv")) == ANSWERS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("text", ["€5", "€50", "Müller ½ “q”", "café " * 50 + "£"])
def test_text_with_few_letters_outside_ascii_reads_as_it_was_written(tmp_path, encoding, text):
    (path := tmp_path / "saved.csv").write_bytes(f"{BALANCE},x\n{GOOD},{text}\n".encode(encoding))

    (table,) = tables_in(path, None, print)

    assert [row[-1] for _, row in table.rows()] == [text]


def test_a_guessed_encoding_is_owned_up_to_when_a_rule_reads_text(tmp_path):
    path = tmp_path / "saved.csv"
    path.write_bytes(f"{BALANCE},shop (metadata)\n{GOOD},東京\n".encode("shift_jis"))
    policy = write_policy(
        tmp_path, rules=[rule("TOKYO", {"==": [{"var": "metadata.shop"}, "東京"]})]
    )
    assert "--encoding" in review(path, "--policy", policy)["warnings"][0]
    assert codes(review(path, "--policy", policy, "--encoding", "shift_jis")) == {
        "txn_1": ["TOKYO"]
    }


def test_a_workbook_gives_the_same_answers(tmp_path):
    def typed(cell):
        for parse in (float, datetime.fromisoformat):
            with suppress(ValueError):
                return parse(cell)
        return cell or None

    book = openpyxl.Workbook()
    book.active.append(["Notes for the auditor"])
    book.create_sheet("Empty")
    sheet = book.create_sheet("Stripe")
    for row in [["November"], [], *ROWS]:
        sheet.append([None, *map(typed, row)])
    book.save(tmp_path / "book.xlsx")
    result = review(tmp_path / "book.xlsx")
    assert answers(result) == ANSWERS
    assert "sheet `Sheet` was not read" in result["warnings"][0]


def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, CLEAN.encode())
    os.close(writing)
    assert answers(review(f"/dev/fd/{reading}")) == ANSWERS
    os.close(reading)


def test_ambiguous_dates_name_the_option_that_settles_them():
    path = SAMPLES / "ambiguous_dates.csv"
    assert "line 2: The date `04/11/2026` is ambiguous" in refusal(path)
    assert "--dates day-first" in refusal(path)
    assert codes(review(path, "--dates", "day-first"))["txn_2"] == ["DUPLICATE_REFUND_WINDOW"]
    assert codes(review(path, "--dates", "month-first"))["txn_2"] == []


def test_an_ambiguous_amount_names_the_option_that_settles_it(tmp_path):
    path = write(tmp_path, BALANCE, "txn_1,refund,ch_A,-1.250,usd,2026-11-14 10:00")
    assert "--decimal comma" in refusal(path)
    assert review(path, "--decimal", "comma")["decisions"][0]["amount"] == 125000
    assert review(path, "--decimal", "point")["decisions"][0]["amount"] == 125


def test_times_are_in_the_zone_that_the_column_or_the_option_names(tmp_path):
    def created(heading, *options):
        result = review(write(tmp_path, BALANCE.replace("Created (UTC)", heading), GOOD), *options)
        return (result["decisions"][0]["created"] - 1794650400) / 3600, len(result["warnings"])

    assert created("Created (UTC)", "--timezone", "Asia/Tokyo") == (0, 0)
    assert created("Created (Europe/Berlin)") == (-1, 0)
    assert created("created", "--timezone", "Asia/Tokyo") == (-9, 0)
    assert created("created") == (0, 1)


def test_dates_with_no_time_of_day_are_warned_of(tmp_path):
    midnight = "txn_2,refund,ch_A,-30.00,usd,2026-11-15"
    assert "no time of day" in review(write(tmp_path, BALANCE, midnight))["warnings"][0]
    assert review(write(tmp_path, BALANCE, midnight, GOOD))["warnings"] == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("txn_2,refund,ch_A,n/a,usd,2026-11-14 10:00", "`n/a` is not an amount"),
        ("txn_2,refund,ch_A,-30.00,usd,#####", "`#####` is not a date"),
        ("txn_2,refund,ch_A,-30.00,dollars,2026-11-14 10:00", "not a currency code"),
        ("txn_2,refund,ch_A,-1,250.00,usd,2026-11-14 10:00", "more cells than the header"),
        ("txn_2,refund,ch_A,30.00,usd,2026-11-14 10:00", "is not negative"),
        ("txn_2,,ch_A,-30.00,usd,2026-11-14 10:00", "no type"),
        ("txn_2,refund,ch_A,-3", "no date"),
    ],
)
def test_a_row_that_cannot_be_read_is_named_in_every_output(tmp_path, row, cause):
    path = write(tmp_path, "Title", BALANCE, GOOD, row)
    ran = payonce("shadow", path, "--json")
    [skipped] = ran.json["skipped"]
    assert (skipped["ids"], rows_accounted_for(ran.json)) == (["txn_2"], 2)
    summary = payonce("shadow", path, "--html", tmp_path / "report.html").out
    for text in (skipped["reason"], ran.err, summary):
        assert "export.csv, line 4" in text and cause in text
    page = Page((tmp_path / "report.html").read_text()).text
    assert "export.csv, line 4" in page and cause.replace("`", "") in page


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"name,age,town\nSam,3,Ely\n", "no header of a Stripe export"),
        (b"%PDF-1.7\n\x00\xff\xfe", "no header of a Stripe export"),
        (b"x" * 300_000, "no header of a Stripe export"),
        (b"PK\x03\x04 and no more", "Cannot open"),
        (b"id,Type,Source,Amount\ntxn_1,refund,ch_A,-1\n", "no column Created (UTC) or Currency"),
        (b"Amount,Currency,Created (UTC)\n", "Cannot tell which export"),
        (f"{BALANCE},amount\n{GOOD},1\n".encode(), "two columns named `amount`"),
        (f'{BALANCE}\n"{GOOD}\n{GOOD}\n'.encode(), "line 2: a quotation mark"),
        (f"{BALANCE}\n{GOOD.replace('-30.00', '?')}\n".encode(), "line 2: `?` is not an amount"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_its_reason(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    assert message in refusal(tmp_path / "bad.csv")


def test_a_header_alone_is_an_empty_review(tmp_path):
    path = write(tmp_path, BALANCE)
    assert review(path)["summary"] == {"allow": 0, "hold": 0, "deny": 0}
    assert "no refunds" in payonce("shadow", path, "--html", tmp_path / "report.html").out
