"""Small exports, and what `payonce shadow` makes of them."""

import html
import json
import re
from pathlib import Path

from chalicelib.sandbox.browser import Page
from tests.support.command import payonce

SAMPLES = Path(__file__).parents[1] / "shadow/exports/samples"
BALANCE = "id,Type,Source,Amount,Currency,Created (UTC)"

# What the three samples of the same history come to under the default policy.
ANSWERS = [
    ("txn_04", 24000, "usd", 1794664800, "allow", []),
    ("txn_05", 24000, "usd", 1794664920, "hold", ["DUPLICATE_REFUND_WINDOW"]),
    ("txn_06", 3000, "usd", 1794736800, "allow", []),
    ("txn_08", 3000, "usd", 1794823260, "hold", ["DUPLICATE_REPEAT"]),
    ("txn_09", 3000, "jpy", 1795019400, "allow", []),
    (
        "txn_10",
        125000,
        "usd",
        1795165200,
        "hold",
        ["OVER_APPROVAL_THRESHOLD", "DAILY_CAP_EXCEEDED"],
    ),
]


def write(directory, *lines, name="export.csv"):
    (directory / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return directory / name


def write_policy(directory, name="team", **settings):
    text = json.dumps({"version": 1, "extends": "default", **settings})
    return write(directory, text, name=f"{name}.json")


def rule(code, when, outcome="hold"):
    return {"code": code, "actions": ["refund"], "outcome": outcome, "when": when}


def review(*arguments, **environment):
    ran = payonce("shadow", *arguments, "--json", **environment)
    assert ran.code == 0, ran.err
    return ran.json


def refusal(*arguments, **environment):
    ran = payonce("shadow", *arguments, **environment)
    assert (ran.code, ran.out) == (2, ""), ran.out
    return ran.err


def report(directory, *arguments):
    ran = payonce("shadow", *arguments, "--html", directory / "report.html")
    assert ran.code == 0, ran.err
    return (directory / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(Page(page.partition("</style>")[2]).text.split())


def suggested_settings(page):
    return json.loads("{" + html.unescape(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1]) + "}")


def answers(result):
    fields = ("id", "amount", "currency", "created", "decision", "codes")
    return [tuple(decision[field] for field in fields) for decision in result["decisions"]]


def codes(result):
    return {decision["id"]: decision["codes"] for decision in result["decisions"]}


def unevaluated(result):
    return {entry["code"]: entry["count"] for entry in result["not_evaluated"]}


def rows_accounted_for(result):
    return len(result["decisions"]) + sum(entry["count"] for entry in result["skipped"])
