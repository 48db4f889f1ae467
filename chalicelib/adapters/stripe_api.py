"""Stripe over HTTP: one attempt for each call, with exactly the bytes that the gate stored.

Stripe's library would encode the parameters anew, take any that is named `api_key` or
`stripe_account` for an option of its own, and always name a version. It checks signatures only.
"""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
import urllib3

from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.gate.core.ports import RawCall, RawReply, Secrets

# Kept open for the threads that call at once. Any more make their own, and do not wait.
_CONNECTIONS = 64
# Lambda drops an idle connection without a word. A read can be tried again, but a write that is
# put on a dead one has an unknown outcome, so it takes only one that has just been answered on.
_READ_IDLE_SECONDS = 60
_WRITE_IDLE_SECONDS = 1


class StripeApi:
    def __init__(self, base_url: str, secrets: Callable[[], Secrets]) -> None:
        self._base = urlsplit(base_url.rstrip("/"))
        self._secrets = secrets
        self._pool: urllib3.HTTPConnectionPool | None = None
        # By the wall clock, since another may stand still while a Lambda is frozen.
        self._active_at = 0.0

    def send(
        self, call: StripeCall, *, timeout_seconds: float, idempotency_key: str | None = None
    ) -> StripeReply | None:
        in_body = call.method == "POST"
        headers = {
            "Content-Type": "application/x-www-form-urlencoded" if in_body else None,
            "Idempotency-Key": idempotency_key,
            "Stripe-Version": call.api_version,
            "User-Agent": "Payonce",
        }
        if call.account:
            # Only the newer header takes a path of accounts, or an organization's key.
            nested = "/" in call.account or "_org_" in self._secrets().stripe_key[:8]
            headers["Stripe-Context" if nested else "Stripe-Account"] = call.account
        raw = RawCall(
            call.method,
            f"{call.path}?{call.params}" if call.params and not in_body else call.path,
            {name: value for name, value in headers.items() if value},
            call.params.encode() if in_body else b"",
        )
        answer = self.relay(raw, timeout_seconds=timeout_seconds)
        return answer.parsed if answer else None

    def relay(self, call: RawCall, *, timeout_seconds: float) -> RawReply | None:
        headers = {"Authorization": f"Bearer {self._secrets().stripe_key}", **call.headers}
        try:
            # A retry or a redirect would be a second send that the gate knew nothing about.
            reply = self._pool_for(call).urlopen(
                call.method,
                self._base.path + call.target,
                call.body or (None if call.method in ("GET", "HEAD") else b""),
                headers,
                retries=False,
                redirect=False,
                timeout=timeout_seconds,
            )
        except (urllib3.exceptions.HTTPError, OSError, ValueError):
            return None
        self._active_at = time.time()
        parsed = _reply(reply.data, reply.status, reply.headers)
        return RawReply(reply.status, reply.headers, reply.data, parsed)

    def signed_webhook(self, payload: bytes, signature_header: str) -> bool:
        # Imported here because it is large, and most invocations are no webhook.
        import stripe

        # Each of Stripe's endpoints has its own secret, and card authorizations are one apart.
        for secret in filter(None, map(str.strip, self._secrets().webhook_secret.split(","))):
            with suppress(stripe.SignatureVerificationError, ValueError, TypeError):
                stripe.WebhookSignature.verify_header(payload, signature_header, secret)
                return True
        return False

    def _pool_for(self, call: RawCall) -> urllib3.HTTPConnectionPool:
        longest = _READ_IDLE_SECONDS if call.method == "GET" else _WRITE_IDLE_SECONDS
        if self._pool is None or time.time() - self._active_at > longest:
            self._pool, self._active_at = self._new_pool(), time.time()
        return self._pool

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        """Through the environment's proxy, unless it is plain HTTP, which would show it the key."""
        base, proxies = self._base, getproxies()
        named = proxies.get("https") or proxies.get("all")
        manager: Callable[..., urllib3.PoolManager] = urllib3.PoolManager
        if named and base.scheme == "https" and not proxy_bypass(base.netloc):
            proxy = urllib3.util.parse_url(named if "://" in named else f"http://{named}")
            login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
            manager = partial(urllib3.ProxyManager, proxy.url, proxy_headers=login)
        pools = manager(maxsize=_CONNECTIONS, ca_certs=certifi.where())
        return pools.connection_from_url(base.geturl())


def _reply(content: bytes, status: int, headers: Mapping[str, str]) -> StripeReply | None:
    try:
        body = json.loads(content)
    except ValueError:
        return None
    if not isinstance(body, dict) or not body:
        return None
    should_retry = {"true": True, "false": False}.get(headers.get("Stripe-Should-Retry", ""))
    return StripeReply(status, body, headers.get("Idempotent-Replayed") == "true", should_retry)
