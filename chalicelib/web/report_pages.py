"""A report as HTML: what the Insights page and the file that stands alone have in common."""

from chalicelib.gate.outbox.rendering import templates
from chalicelib.report.chart import chart_of
from chalicelib.report.report import Report
from chalicelib.report.tables import cautions, headlines, sections
from chalicelib.web.pages import inlined


def report_context(report: Report) -> dict[str, object]:
    return {
        "report": report,
        "headlines": headlines(report),
        "cautions": list(cautions(report)),
        "chart": chart_of(report),
        "sections": sections(report),
    }


def report_file(report: Report, gate_name: str) -> str:
    """With no script, and nothing to fetch."""
    style, style_hash = inlined("style.css")
    template = templates("chalicelib.web").get_template("report.html")
    context = report_context(report)
    return template.render(style=style, style_hash=style_hash, gate_name=gate_name, **context)
