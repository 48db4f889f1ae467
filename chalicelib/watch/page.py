"""The watch's own page, which keeps itself up to date."""

import json
from datetime import datetime

from werkzeug import Request as Http
from werkzeug import Response

from chalicelib.gate.outbox.rendering import templates
from chalicelib.sandbox.loopback import names_this_machine
from chalicelib.watch.call_log import Row
from chalicelib.watch.summary import Summary
from chalicelib.watch.views import VIEWS, link, overview, section
from chalicelib.web.pages import inlined


def watch_page(http: Http, rows: list[Row], summary: Summary) -> Response:
    if not names_this_machine(http):
        return Response("Open this page at 127.0.0.1.", 403, mimetype="text/plain")
    text, before = http.args.get("q", "").strip(), http.args.get("before", type=int)
    show = http.args.get("show") or ("all" if text else "")
    if show and show not in VIEWS:
        return Response(f"`show` is one of: {', '.join(VIEWS)}.", 400, mimetype="text/plain")
    styles = [inlined("style.css"), inlined("watch.css", "chalicelib.watch")]
    script, script_hash = inlined("watch.js", "chalicelib.watch")
    html = (
        templates("chalicelib.watch")
        .get_template("watch.html")
        .render(
            styles=[style for style, _ in styles],
            script=script,
            url=http.host_url.rstrip("/"),
            sections=[section(rows, show, text, before)] if show else overview(rows),
            show=show,
            text=text,
            views=VIEWS,
            counts={name: section(rows, name, text).count for name in VIEWS},
            empty=not rows,
            link=link,
            summary=summary,
            policy_lines=json.dumps(summary.policy_lines, indent=2),
            local_time=local_time,
        )
    )
    style_hashes = " ".join(f"'sha256-{hashed}'" for _, hashed in styles)
    policy = (
        f"default-src 'none'; style-src {style_hashes}; script-src 'sha256-{script_hash}'; "
        "connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return Response(html, headers=headers, mimetype="text/html")


def local_time(at: int) -> str:
    then, now = datetime.fromtimestamp(at).astimezone(), datetime.now().astimezone()
    return f"{then:%H:%M:%S}" if then.date() == now.date() else f"{then.day} {then:%b %H:%M}"
