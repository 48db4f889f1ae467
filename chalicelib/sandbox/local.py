"""What `dev` and `trial` both run: the Lambda's own code behind a local server, with its workers,
its inbox and its page of events beside it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeAlias
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from markupsafe import Markup
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.utils import redirect

from chalicelib.domain.errors import InvalidInputError
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Mail, UnavailableError
from chalicelib.gate.core.urls import console_url
from chalicelib.gate.operate.heartbeat import record_heartbeat
from chalicelib.sandbox.events import Events
from chalicelib.sandbox.furnishing import REVIEWER
from chalicelib.sandbox.inbox import InboxPages
from chalicelib.sandbox.loopback import Server, for_this_machine
from chalicelib.sandbox.policy_edits import PolicyEdits, Reloaded
from chalicelib.sandbox.workers import WorkerThreads
from chalicelib.web.app import WebApp

OnEdit: TypeAlias = Callable[[Reloaded | InvalidInputError], None]

SWEEP_EVERY_SECONDS = 2

_CONSOLE_HINT = Markup(
    'To get into <a href="{0}">the console</a>, sign in as <b>{1}</b>; the link arrives here. '
    "For a passkey, run <code>payonce reviewer invite {1}</code>. "
    '<a href="/events">Events</a> have a page of their own.'
)


class LocalGate(ABC):
    gate: Gate
    stripe_url: str
    # None if it was shown on an earlier start.
    agent_key: str | None

    def __init__(self, policies: Path | None, on_edit: OnEdit) -> None:
        self._edits, self._on_edit = PolicyEdits(policies), on_edit
        self._editing = threading.Lock()
        with ExitStack() as self._running:
            self._start()
            self._running = self._running.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @property
    @abstractmethod
    def environment(self) -> dict[str, str]:
        """What points other `payonce` commands at this gate."""

    def up_to_date(self) -> Gate:
        """The gate, under the policies as they are on disk, or the last that would load."""
        with self._editing:
            edit = self._edits.reload()
            if isinstance(edit, Reloaded):
                self.gate = replace(self.gate, policies=edit.after)
                with suppress(UnavailableError):
                    record_heartbeat(self.gate)
            if edit:
                self._on_edit(edit)
            return self.gate

    @abstractmethod
    def _start(self) -> None:
        """Listen, build `gate`, and serve. What it has opened is closed if it fails."""

    def _keep(self, server: Server) -> Server:
        self._running.callback(server.close)
        return server

    def _listen(self, port: int, inbox_port: int = 0) -> None:
        self._server, self._inbox_server = self._keep(Server(port)), self._keep(Server(inbox_port))
        self.url, self.inbox_url = self._server.url, self._inbox_server.url
        self.console_url, self.events_url = console_url(self.url), f"{self.inbox_url}/events"

    def _serve(
        self,
        app: WSGIApplication,
        mail: Callable[[], list[Mail]],
        events: Events,
        sweep_every_seconds: float = SWEEP_EVERY_SECONDS,
    ) -> None:
        self.gate = replace(self.gate, topic=events, webhooks=events, public_url=self.url)
        # So that commands can tell which policies this gate has.
        record_heartbeat(self.gate)
        self._threads = WorkerThreads(self.up_to_date, sweep_every_seconds)
        self._running.callback(self._threads.close)

        def mail_so_far() -> list[Mail]:
            """Whoever has just been told of a hold finds its mail."""
            self._threads.wait()
            return mail()

        inbox = InboxPages(mail_so_far, _CONSOLE_HINT.format(self.console_url, REVIEWER))
        sent = DispatcherMiddleware(inbox, {"/events": events})
        self._inbox_server.serve(for_this_machine(sent), threads=2)
        self._server.serve(app)

    def _app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """On AWS nothing is served above /v1. Here people click on the bare address."""
        clicked = (environ["REQUEST_METHOD"], environ["PATH_INFO"]) == ("GET", "/")
        with self._threads.invocation() as gate:
            app = redirect(self.console_url) if clicked else WebApp(gate)
            return app(environ, start_response)
