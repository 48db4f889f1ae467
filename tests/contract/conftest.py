import os
import secrets
import time
import uuid

import pytest

from tests.contract import targets
from tests.contract.account import Account
from tests.contract.gate import GateInFront


def pytest_addoption(parser):
    parser.addoption("--seahaven", metavar="PYTHON", help="run on seahaven, served by this Python")
    parser.addoption("--real-stripe", action="store_true", help="run on STRIPE_TEST_KEY's sandbox")


def pytest_configure(config):
    if config.getoption("real_stripe", False):
        targets.real_sandbox(os.environ)


def pytest_runtest_setup(item):
    lacks = {}
    if item.config.getoption("real_stripe", False):
        if not os.environ.get("STRIPE_TEST_ACCOUNT"):
            lacks = dict.fromkeys(targets.CONNECT, "STRIPE_TEST_ACCOUNT names no connected account")
    elif item.config.getoption("seahaven", None):
        lacks = {name: f"seahaven: {reason}" for name, reason in targets.SEAHAVEN_LACKS.items()}
    for part, reason in lacks.items():
        if part in item.name:
            pytest.skip(reason)


@pytest.fixture(scope="session")
def target(pytestconfig, tmp_path_factory):
    # A key in the environment is not enough, or `make test` would leave the machine.
    if pytestconfig.getoption("real_stripe", False):
        yield targets.real_sandbox(os.environ)
    elif python := pytestconfig.getoption("seahaven", None):
        with targets.seahaven(python, tmp_path_factory.mktemp("seahaven")) as running:
            yield running
    else:
        with targets.standin() as running:
            yield running


@pytest.fixture
def stripe(target):
    account = Account(target)
    with account.session:
        yield account


@pytest.fixture
def seller(target):
    """The connected account, reached with the platform's key."""
    account = Account(target, {"Stripe-Account": target.connected_account})
    with account.session:
        yield account


@pytest.fixture
def gate(target, tmp_path):
    return GateInFront(target, tmp_path, time.time())


@pytest.fixture
def key():
    """An idempotency key. A real sandbox remembers those of earlier runs."""
    return f"contract-{uuid.uuid4()}"


@pytest.fixture
def customer(stripe):
    return stripe.post("/v1/customers", name="Payonce contract suite")["id"]


@pytest.fixture
def charge(stripe, customer):
    """$600.00, paid."""
    return stripe.pay(customer=customer)["latest_charge"]


@pytest.fixture
def write(request, stripe, customer):
    """The path and parameters of a write of the kind that the test is given."""
    # An account is shared, so an earlier test's payout of this amount would make it a repeat.
    kind, money = request.param, {"amount": 5000 + secrets.randbelow(15_000), "currency": "usd"}
    if kind == "refund":
        return "/v1/refunds", {"charge": request.getfixturevalue("charge"), "amount": 5000}
    if kind == "credit":
        return f"/v1/customers/{customer}/balance_transactions", money | {"amount": -5000}
    if kind == "payment":
        card = {"customer": customer, "payment_method": stripe.card()}
        return "/v1/payment_intents", money | card | {"confirm": "true", "off_session": "true"}
    stripe.fund()
    if kind == "payout":
        return "/v1/payouts", money
    return "/v1/transfers", money | {"destination": stripe.target.connected_account}
