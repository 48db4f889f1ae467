"""The report as one HTML file, with no script and nothing to fetch."""

import json
from collections import Counter
from datetime import date, datetime, timedelta
from functools import partial
from math import ceil
from typing import NamedTuple

from chalicelib.domain.money import Money
from chalicelib.domain.requests.verdict import Decision
from chalicelib.domain.text import MINUTE
from chalicelib.gate.outbox.rendering import templates
from chalicelib.policy.policy import Policy
from chalicelib.report.chart import Chart, days_per_bar
from chalicelib.shadow.replay import Replay
from chalicelib.shadow.report.findings import Comparison, Findings, noun_of
from chalicelib.shadow.report.highlights import (
    MAX_ROWS,
    day_of,
    gravest_changes,
    largest_pairs,
    largest_stopped,
    period_of,
)
from chalicelib.shadow.report.pairs import apart, likeness
from chalicelib.shadow.report.workload import FEW, MAX_SAMPLE, Limits, Tuning, limit_settings

_MAX_PAIRS = 200

# Every time zone's midnight falls on a quarter of an hour.
_QUARTER = 15 * MINUTE


class Bar(NamedTuple):
    day: date
    held: int
    denied: int

    @property
    def height(self) -> int:
        return self.held + self.denied


def holds_chart(replay: Replay) -> Chart[Bar]:
    zone = replay.policy.timezone
    first, last = (datetime.fromtimestamp(replay.outflows[i].created, zone).date() for i in (0, -1))
    days = (last - first).days + 1
    per_bar = days_per_bar(days)
    quarters = Counter((outflow.created // _QUARTER, ruling.decision) for outflow, ruling in replay)
    counts: Counter[tuple[int, Decision]] = Counter()
    for (quarter, decision), count in quarters.items():
        day = datetime.fromtimestamp(quarter * _QUARTER, zone).date()
        counts[(day - first).days // per_bar, decision] += count
    bars = [
        Bar(first + timedelta(n * per_bar), counts[n, Decision.HOLD], counts[n, Decision.DENY])
        for n in range(ceil(days / per_bar))
    ]
    return Chart(bars, per_bar)


def render(findings: Findings, tuning: Tuning | None, comparison: Comparison | None) -> str:
    replay, zone = findings.replay, findings.replay.policy.timezone
    # A copy, since some of these filters are for this report's time zone alone.
    environment = templates("chalicelib.shadow.report").overlay(autoescape=True)
    environment.filters = environment.filters | {
        "likeness": likeness,
        "apart": apart,
        "noun": noun_of,
        "largest": partial(largest_pairs, replay, most=_MAX_PAIRS),
        "number": "{:,}".format,
        "cap_heading": "Cap {}>".format,
        "day": partial(day_of, zone=zone),
        "clock": lambda at: f"{datetime.fromtimestamp(at, zone):%H:%M}",
        "short": lambda day: f"{day.day} {day:%b}",
    }
    environment.globals = {**environment.globals, "MAX_ROWS": MAX_ROWS}
    return environment.get_template("report.html").render(
        findings=findings,
        replay=replay,
        period=period_of(replay),
        largest=largest_stopped(replay),
        chart=holds_chart(replay) if replay.outflows else None,
        tuning=tuning,
        settings=tuning and _suggested_settings(replay.policy, tuning),
        comparison=comparison,
        changes=gravest_changes(comparison) if comparison else [],
        Limits=Limits,
        FEW=FEW,
        MAX_SAMPLE=MAX_SAMPLE,
    )


def _suggested_settings(policy: Policy, tuning: Tuning) -> str:
    """As they go into a policy file."""
    lines = []
    suggested = [each.suggested for each in tuning.workloads]
    for name, amounts in limit_settings(policy, suggested).items():
        stated = {currency: Money(n, currency).in_major_units() for currency, n in amounts.items()}
        lines.append(f'  "{name}": {json.dumps(stated)}')
    return '"limits": {\n' + ",\n".join(lines) + "\n}"
