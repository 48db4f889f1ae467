"""Keeping a trial away from real money, and to the one Stripe sandbox that it began with."""

import hmac
import json
import re
from collections.abc import Callable
from pathlib import Path

from chalicelib.adapters.stripe_api import StripeApi
from chalicelib.domain.documents import Json, JsonObject, parse_object
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.stripe.keys import KEY_VARIABLE
from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.gate.core.context import log
from chalicelib.gate.core.ports import RawCall, RawReply, Secrets, UnavailableError
from chalicelib.gate.stripe.binding import WHO_AM_I, account_in
from chalicelib.sandbox.trial.folder import TrialState

# `rkcs` is the key of a sandbox that Stripe's CLI made.
_TEST_KEY = re.compile(r"(sk|rk|rkcs)_test_\w+", re.ASCII)
_PATIENCE_SECONDS = 10

_WANTED = (
    f"Set {KEY_VARIABLE} to the secret key of a Stripe sandbox (sk_test_… or rk_test_…), "
    "from https://dashboard.stripe.com/test/apikeys"
)
_LIVE = "Stripe answered with a live object (livemode: true), and a trial never acts on real money."


def check_test_key(given: str) -> str:
    """It never quotes what it refuses."""
    if _TEST_KEY.fullmatch(key := given.strip()):
        return key
    if not key:
        problem = "There is no Stripe key."
    elif "_org_" in key[:8]:
        problem = "That is an organisation's key, which may reach live accounts. It was not used."
    elif "_live_" in key[:12]:
        problem = "That is a live key, and a trial never acts on real money. It was not used."
    else:
        problem = "That is not a Stripe sandbox's secret key. It was not used."
    raise InvalidInputError(f"{problem}\n{_WANTED}")


class SandboxStripe(StripeApi):
    """Once it has seen a live object it calls no more, whatever the key looked like."""

    def __init__(self, base_url: str, secrets: Callable[[], Secrets]) -> None:
        super().__init__(base_url, secrets)
        self.is_live = False

    def relay(self, call: RawCall, *, timeout_seconds: float) -> RawReply | None:
        reply = _refusal() if self.is_live else super().relay(call, timeout_seconds=timeout_seconds)
        if reply and reply.parsed and _is_live(reply.parsed.body):
            log.error("%s Nothing more is sent.", _LIVE)
            self.is_live = True
        # What a write has done must still be recorded.
        if self.is_live and call.method == "GET":
            raise UnavailableError(_LIVE)
        return reply

    def signed_webhook(self, payload: bytes, signature_header: str) -> bool:
        signed = super().signed_webhook(payload, signature_header)
        if signed and _is_live(parse_object(payload)):
            raise InvalidInputError(
                "A trial takes no live events. Run stripe listen without --live."
            )
        return signed


def check_sandbox(state: TrialState, key: str, stripe_url: str, folder: Path) -> TrialState:
    """Ask Stripe whose key this is, by reading only. Returns what to keep from now on.

    Against another sandbox, a send in doubt would be made anew there, and the record would be
    of charges that are not in it.
    """
    digest = hmac.new(state.link_secret.encode(), key.encode(), "sha256").hexdigest()
    same_key = digest == state.key_digest
    try:
        account = _account_of(SandboxStripe(stripe_url, lambda: state.secrets(key)), stripe_url)
    except UnavailableError as error:
        if not same_key:
            raise
        log.warning("%s Requests that need it will be told to try again.", error)
        account = None
    advice = "Use a key of that sandbox, or another folder with --data."
    if account and state.account and account != state.account:
        raise InvalidInputError(
            f"The trial in {folder} is of the Stripe sandbox {state.account}, "
            f"and this key is of {account}. {advice}"
        )
    if state.key_digest and not same_key and not (account and state.account):
        raise InvalidInputError(
            f"The trial in {folder} last ran with another key, and Stripe did not say whether the "
            "two are of one sandbox. Use that key, or another folder with --data."
        )
    now = {"account": account or state.account, "key_digest": digest, "stripe_url": stripe_url}
    return state.model_copy(update=now)


def _account_of(stripe: SandboxStripe, url: str) -> str | None:
    def get(path: str) -> StripeReply:
        try:
            reply = stripe.send(StripeCall("GET", path), timeout_seconds=_PATIENCE_SECONDS)
        except UnavailableError:
            raise InvalidInputError(f"That key is not a sandbox's.\n{_WANTED}") from None
        if reply is None or reply.status == 429 or reply.status >= 500:
            raise UnavailableError(f"Stripe did not answer at {url}.")
        if reply.status == 401:
            raise InvalidInputError(f"Stripe refuses that key. It may have been rolled.\n{_WANTED}")
        return reply

    # An account does not say whether it is live. A balance does.
    get("/v1/balance")
    return account_in(get(WHO_AM_I.path))


def _is_live(value: Json) -> bool:
    if isinstance(value, dict):
        return value.get("livemode") is True or any(map(_is_live, value.values()))
    return isinstance(value, list) and any(map(_is_live, value))


def _refusal() -> RawReply:
    """A 400 fails a first send, and leaves a request that is already in doubt as it is."""
    message = f"Payonce did not send this. {_LIVE}"
    body: JsonObject = {"error": {"type": "invalid_request_error", "message": message}}
    headers = {"Content-Type": "application/json"}
    return RawReply(400, headers, json.dumps(body).encode(), StripeReply(400, body, False, False))
