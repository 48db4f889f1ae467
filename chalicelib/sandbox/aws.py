"""AWS on loopback: moto, and what a gate needs in any emulator."""

import copy
import json
import secrets
import shlex
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import requires
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import ClientError

from chalicelib.adapters.aws import Aws, calling, error_code
from chalicelib.adapters.dynamodb import table_definition
from chalicelib.adapters.dynamodb_indexes import add_indexes
from chalicelib.domain.errors import InvalidInputError
from chalicelib.gate.core.ports import Secrets
from chalicelib.sandbox.furnishing import SENDER
from chalicelib.sandbox.loopback import Server

REGION = "us-east-1"

# With no credentials, boto3 would ask the instance metadata address for some.
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
}


def emulated_aws(endpoint: str) -> Aws:
    """Clients that ignore the profiles, keys and proxies of whoever runs the sandbox."""
    core = botocore.session.Session(session_vars={"profile": (None, None, None, None)})
    session = boto3.Session("sandbox", "sandbox", region_name=REGION, botocore_session=core)
    return Aws(session, endpoint, Config(proxies={}, read_timeout=30))


def start_moto() -> Server:
    try:
        from moto.dynamodb.models.table import Table
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
    except ImportError:
        raise InvalidInputError(f"The sandbox needs moto. Run: {_install_the_extra()}") from None
    Table.__deepcopy__ = _snapshot  # type: ignore[attr-defined]
    moto, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def one_at_a_time(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        # moto checks a condition and then writes, so without this two racers can both win.
        with lock:
            return list(moto(environ, respond))

    return Server().serve(one_at_a_time, threads=4)


def _install_the_extra() -> str:
    """By its libraries' names, which is right however Payonce itself was installed."""
    listed = (line.partition(";") for line in requires("payonce") or ())
    return shlex.join(["pip", "install", *(need for need, _, when in listed if "sandbox" in when)])


def provision(aws: Aws, name: str, agent_key: str) -> str:
    """Create whatever is missing. Returns the agent's key, which an earlier gate may have set."""
    fresh = Secrets(
        stripe_key="sk_test_sandbox",
        link_secret=secrets.token_hex(32),
        signing_key=secrets.token_hex(32),
        webhook_secret=f"whsec_{secrets.token_hex(16)}",
    )
    with calling("The AWS emulator"):
        with _unless_it_exists():
            aws.client("dynamodb").create_table(**table_definition(name))
        aws.client("dynamodb").get_waiter("table_exists").wait(
            TableName=name, WaiterConfig={"Delay": 0.1}
        )
        add_indexes(aws, name)
        aws.client("sns").create_topic(Name=name)
        with _unless_it_exists():
            aws.client("sesv2").create_email_identity(EmailIdentity=SENDER)
        store = aws.client("secretsmanager")
        with _unless_it_exists():
            values = asdict(fresh) | {"sandbox_agent_key": agent_key}
            store.create_secret(Name=name, SecretString=json.dumps(values))
        kept = json.loads(store.get_secret_value(SecretId=name)["SecretString"])
    return str(kept.get("sandbox_agent_key", agent_key))


def add_secrets(aws: Aws, name: str, more: dict[str, str]) -> None:
    with calling("The AWS emulator"):
        store = aws.client("secretsmanager")
        kept = json.loads(store.get_secret_value(SecretId=name)["SecretString"])
        store.put_secret_value(SecretId=name, SecretString=json.dumps(kept | more))


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        taken = ("ResourceInUseException", "ResourceExistsException", "AlreadyExistsException")
        if error_code(error) not in taken:
            raise


def _snapshot(table: Any, _memo: object) -> Any:
    """moto deep-copies the table for each action of a transaction, which soon takes seconds.

    The gate only ever replaces whole items, so sharing them between snapshots is safe.
    """
    shallow = copy.copy(table)
    shallow.items = defaultdict(dict, {key: copy.copy(rows) for key, rows in table.items.items()})
    return shallow
