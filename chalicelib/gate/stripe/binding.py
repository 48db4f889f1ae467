"""Keeping a stage to the one Stripe account, and the one mode, that its requests were for.

With another's key, holds would be paid from that account, and a send in doubt made on both.
"""

import hashlib
import re
from dataclasses import replace

from chalicelib.domain.stripe.keys import mode_of
from chalicelib.domain.stripe.objects import StripeCall, StripeReply
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Stripe, UnavailableError
from chalicelib.gate.core.state import Binding
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.stripe.key_outage import report_refusal, report_wrong_key

WHO_AM_I = StripeCall("GET", "/v1/account")
# A restricted key may not read its own account, but Stripe's refusal names it.
_NAMED_IN_A_REFUSAL = re.compile(r"on account '(acct_\w+)'", re.ASCII)
# The key that is in use, and the one before, which warm Lambdas keep for a few minutes.
_KEYS_KEPT = 2


def check_key(gate: Gate) -> None:
    """Before any call to Stripe. It asks Stripe once for each key, and the table once a process."""
    if gate.checked_keys is None:
        return
    key = gate.secrets().stripe_key
    if (mark := _mark_of(key)) in gate.checked_keys:
        return
    bound = current_binding(gate)
    if not (bound and mark in bound.keys):
        reply = ask_whose(gate, gate.stripe)
        if reply.status == 401:
            raise report_refusal(gate, WHO_AM_I.method, WHO_AM_I.path, reply.status)
        asked = binding_for(key, account_in(reply))
        if problem := mismatch(gate, asked):
            raise report_wrong_key(gate, problem)
        bind(gate, asked)
    gate.checked_keys.add(mark)


def is_own_account(gate: Gate, account: str) -> bool:
    check_key(gate)
    bound = current_binding(gate) if gate.checked_keys else None
    return bound is not None and bound.account == account


def ask_whose(gate: Gate, stripe: Stripe) -> StripeReply:
    timeout = min(gate.timing.stripe_timeout_seconds, gate.time_left())
    reply = stripe.send(WHO_AM_I, timeout_seconds=timeout) if timeout > 0 else None
    if reply is None or reply.status == 429 or reply.status >= 500:
        raise UnavailableError("Stripe did not answer the gate.")
    return reply


def account_in(reply: StripeReply) -> str | None:
    if reply.ok:
        return str(reply.body.get("id") or "") or None
    named = _NAMED_IN_A_REFUSAL.search(str(reply.error.get("message")))
    return named[1] if named else None


def binding_for(key: str, account: str | None) -> Binding:
    return Binding(account=account, mode=mode_of(key), keys=(_mark_of(key),))


def mismatch(gate: Gate, asked: Binding, *, vouched_for: bool = False) -> str | None:
    """Why that key may not be used. A stage that has taken no request may have any."""
    bound = current_binding(gate)
    if bound is None or asked.keys[0] in bound.keys or not has_requests(gate):
        return None
    if bound.mode != asked.mode:
        return f"This stage has taken requests in {bound.mode} mode, and the key is not for that."
    if bound.account and asked.account and bound.account != asked.account:
        return (
            f"This stage has taken requests for {bound.account}, and the key is {asked.account}'s."
        )
    if not (vouched_for or (bound.account and asked.account)):
        return "Stripe does not say whether the key is of the same account as the one before it."
    return None


def bind(gate: Gate, asked: Binding) -> None:
    def work(tx: Transaction) -> None:
        bound = tx.get(records.BINDING)
        if bound and bound.mode == asked.mode and asked.account in (None, bound.account):
            keys = tuple(dict.fromkeys((*bound.keys, *asked.keys)))[-_KEYS_KEPT:]
            tx.put(records.BINDING, replace(bound, keys=keys))
        else:
            tx.put(records.BINDING, asked)

    gate.transact(work)


def has_requests(gate: Gate) -> bool:
    listings = (records.requests_of(agent.key.sort) for agent in gate.rows(records.AGENTS))
    return any(gate.store.list(replace(each, limit=1, keys_only=True)).entries for each in listings)


def current_binding(gate: Gate) -> Binding | None:
    return gate.read(records.BINDING)


def _mark_of(key: str) -> str:
    """A key is long and random, so a plain hash is enough to keep it safe."""
    return hashlib.sha256(key.encode()).hexdigest()
