"""Work that the simulator spares itself. None of it bears on a promise."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from chalicelib.gate.core import records
from chalicelib.gate.operate import sweep
from chalicelib.gate.outbox.rendering import templates

# One history in so many takes no shortcut, so that a fault in what the others skip still shows.
IN_FULL = 10


@contextmanager
def shortcuts(seed):
    with ExitStack() as stack:
        if seed % IN_FULL:
            encode, decode = _remembering(records.encode, records.decode)
            stack.enter_context(patch.object(records, "encode", encode))
            stack.enter_context(patch.object(records, "decode", decode))
            # The auditor reads neither the summaries for Insights nor the HTML half of a mail.
            stack.enter_context(patch.object(sweep, "summarize", lambda _: None))
            for name in ("request.html", "digest.html"):
                html = templates("chalicelib.gate.outbox").get_template(name)
                stack.enter_context(patch.object(html, "render", lambda _: ""))
        yield


def _remembering(encode, decode):
    """Records are frozen, so whoever reads a text can share the record that it was written from."""
    known = {}

    def encoding(ref, value, version):
        row = encode(ref, value, version)
        known[ref.kind, row.format, row.body] = value
        return row

    def decoding(kind, row):
        key = kind, row.format, row.body
        if key not in known:
            known[key] = decode(kind, row)
        return known[key]

    return encoding, decoding
