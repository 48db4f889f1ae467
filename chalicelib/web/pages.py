"""Rendering pages, with the headers that keep them private."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from werkzeug import Response

from chalicelib.gate.core.urls import CONSOLE
from chalicelib.gate.outbox.rendering import templates


def page(
    template: str, status: int = 200, *, scripted: bool = False, **context: object
) -> Response:
    """Style and script are inlined and allowed by their hashes, so nothing else can load or run."""
    style, style_hash = inlined("style.css")
    script, script_hash = inlined("console.js") if scripted else ("", "")
    allowed = f"style-src 'sha256-{style_hash}'"
    if scripted:
        allowed += f"; script-src 'sha256-{script_hash}'; connect-src 'self'"
    chosen = templates("chalicelib.web").get_template(template)
    html = chosen.render(style=style, script=script, console=CONSOLE, **context)
    reply = Response(html, status, mimetype="text/html")
    reply.headers.update(
        {
            "Content-Security-Policy": f"default-src 'none'; {allowed}; "
            "img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
            # The address of a review page is a credential.
            "Referrer-Policy": "no-referrer",
            "X-Frame-Options": "DENY",
            "X-Robots-Tag": "noindex, nofollow",
        }
    )
    return reply


def message_page(status: int, title: str, message: str, retry: str = "") -> Response:
    """`retry` is the address of a page that is worth trying again."""
    return page("message.html", status, title=title, message=message, retry=retry)


@cache
def inlined(name: str, package: str = "chalicelib.web") -> tuple[str, str]:
    """A style or script, with the hash by which a content security policy allows it."""
    text = files(package).joinpath(f"templates/{name}").read_text(encoding="utf-8")
    return text, base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
