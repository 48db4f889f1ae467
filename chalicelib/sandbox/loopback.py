"""Serving on, and calling, this machine only."""

import logging
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import requests
from waitress.server import create_server
from werkzeug import Request

from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.identity.webhooks import is_local
from chalicelib.web.replies import error_reply

HOST = "127.0.0.1"

# Enough for a burst of agents while others sit in `?wait=20`.
_THREADS = 64


class Server:
    """Takes its port at once, so that its URL is known before its application is."""

    def __init__(self, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((HOST, port), backlog=1024)
        except OSError as error:
            message = f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            raise InvalidInputError(message) from None
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        self._server: Any = None

    def serve(self, app: WSGIApplication, threads: int = _THREADS) -> "Server":
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(
            app,
            sockets=[self._socket],
            threads=threads,
            connection_limit=1000,
            asyncore_use_poll=True,
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        return self

    def close(self, patience_seconds: float = 1) -> None:
        if self._server is None:
            self._socket.close()
            return
        self._server.task_dispatcher.shutdown(timeout=patience_seconds)
        # Sockets must be closed by the thread that polls them. With none left, it ends.
        trigger = self._server.trigger
        # That thread may be awake already, and must not close the trigger before it is pulled.
        with trigger.lock:
            trigger.thunks.append(lambda: self._server.asyncore.close_all(self._server._map))
            trigger.pull_trigger()
        self._thread.join(timeout=2)


def names_this_machine(http: Request) -> bool:
    """A web site can point a name of its own at this machine, and would then read the replies."""
    return http.host.partition(":")[0].lower() in (HOST, "localhost")


def for_this_machine(app: WSGIApplication) -> WSGIApplication:
    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if names_this_machine(Request(environ)):
            return app(environ, start_response)
        message = f"This server answers only to the names {HOST} and localhost. Nothing was done."
        return error_reply(403, message)(environ, start_response)

    return guarded


def port_if_free(port: int) -> int:
    """The port; or, if it is taken, 0, which asks for any."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return 0
    return port


def check_loopback(url: str, option: str) -> str:
    try:
        parts = urlsplit(url)
        plain = parts.scheme == "http" and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        plain = False
    if not (plain and is_local(url)):
        raise InvalidInputError(
            f"{option} must be on this machine, like http://{HOST}:4566. "
            "The sandbox never reaches real AWS or Stripe."
        )
    return url.rstrip("/")


def check_safe_for_a_key(url: str) -> str:
    url = url.rstrip("/")
    if url.endswith("/v1"):
        raise InvalidInputError("--stripe-url: leave out /v1, which each call adds.")
    with suppress(ValueError, InvalidInputError):
        parts = urlsplit(url)
        secure = parts.scheme == "https" and parts.hostname and parts.port != 0
        return url if secure else check_loopback(url, "--stripe-url")
    raise InvalidInputError("--stripe-url gets your Stripe key, so it must be https, or local.")


def session() -> requests.Session:
    """One that ignores any proxy in the environment."""
    direct = requests.Session()
    direct.trust_env = False
    return direct
