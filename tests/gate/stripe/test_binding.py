"""A stage is for one Stripe account in one mode, and its key goes to Stripe alone."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from chalicelib.domain.stripe.objects import StripeCall
from chalicelib.domain.text import MINUTE
from chalicelib.gate.core.ports import Secrets, UnavailableError
from chalicelib.sandbox.stripe.api import Fault
from chalicelib.wiring import Config, stripe_with
from tests.support.command import payonce
from tests.support.world import codes

PAYOUT = {"amount": 5000, "currency": "usd"}


def use_key(world, key, account=None):
    secrets = replace(world.gate.secrets(), stripe_key=key)
    world.change_gate(secrets=lambda: secrets)
    world.books.account_id = account or world.books.account_id


@pytest.mark.parametrize(("key", "account"), [("rk_test_2", "acct_other"), ("rk_live_2", None)])
def test_with_anothers_key_nothing_is_paid_until_the_right_one_is_back(world, key, account):
    world.use_policy(disable=["NEW_PAYEE"])
    own, page = world.books.account_id, world.page(held := world.held())
    world.stripe.faults.append(Fault.LOSE)
    unknown = world.submit("payout", **PAYOUT).json["id"]

    use_key(world, key, account)
    world.click(page, "approve")
    refused = world.submit(charge=world.new_charge(), amount=100)
    world.sweep(after=5 * MINUTE, times=2)
    assert (refused.status_code, world.stripe.writes) == (503, [])
    assert world.call("GET", "/v1/customers").status_code == 503
    assert sum("another account or mode" in mail.subject for mail in world.mail) == 1

    use_key(world, "rk_test_3", own)
    world.click(page, "approve")
    world.sweep(after=5 * MINUTE)
    assert [world.status(name) for name in (held, unknown)] == ["executed"] * 2
    assert len(world.stripe.writes) == 2


def test_stripe_is_asked_once_for_each_key(world):
    world.submit()
    use_key(world, "rk_test_2")

    for _ in range(2):
        world.change_gate(checked_keys=set())
        world.submit(charge=world.new_charge())

    assert [call.path for call in world.stripe.calls].count("/v1/account") == 1
    assert len(world.stripe.writes) == 3


def test_a_stage_that_has_taken_no_request_may_have_any_key(world):
    use_key(world, "rk_test_2", "acct_other")

    assert world.submit().json["status"] == "executed"


def test_naming_the_keys_own_account_does_not_hide_a_repeat(world):
    world.use_policy(accounts=["*"], disable=["NEW_PAYEE"])
    world.stripe.faults.append(Fault.LOSE)
    world.submit("payout", **PAYOUT)

    again = world.submit("payout", **PAYOUT, account=world.books.account_id)

    assert ("PRIOR_ATTEMPT_IN_FLIGHT" in codes(again), world.stripe.writes) == (True, [])


@pytest.mark.parametrize(
    ("aws", "key", "url"),
    [
        (None, "rk_test_1", None),
        ("http://127.0.0.1:9", "rk_live_1", None),
        ("http://127.0.0.1:9", "rk_test_1", "http://stripe.invalid"),
        ("http://127.0.0.1:9", "rk_test_1", "https://stripe.invalid"),
    ],
)
def test_the_stored_key_goes_to_a_stand_in_only_in_a_rehearsal(world, aws, key, url):
    config = Config(aws=SimpleNamespace(endpoint=aws), stripe_url=url or world.standin.url)
    stripe = stripe_with(config, lambda: Secrets(key, "", ""))

    with pytest.raises(UnavailableError, match="unset PAYONCE_STRIPE_URL"):
        stripe.send(StripeCall("GET", "/v1/charges"), timeout_seconds=1)

    assert world.stripe.calls == []


def test_a_leftover_address_does_not_block_a_freeze(world):
    where = {"PAYONCE_NAME": world.name, "AWS_ENDPOINT_URL": world.endpoint}

    assert payonce("freeze", **where, PAYONCE_STRIPE_URL="http://stripe.invalid").code == 0
    assert codes(world.submit()) == ["AGENT_FROZEN"]
