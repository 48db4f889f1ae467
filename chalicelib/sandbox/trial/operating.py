"""A trial's gate for the operator's commands, whether the trial is running or not."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from chalicelib.adapters.policy_files import load_policies
from chalicelib.adapters.sqlite import SqliteStore
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.stripe.keys import KEY_VARIABLE
from chalicelib.domain.text import quoted
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.ports import Secrets
from chalicelib.gate.migrations.table import migrate
from chalicelib.policy.library import Library
from chalicelib.sandbox.events import Events
from chalicelib.sandbox.loopback import HOST, check_safe_for_a_key
from chalicelib.sandbox.trial import FOLDER_VARIABLE, LEAVE
from chalicelib.sandbox.trial.folder import Folder
from chalicelib.sandbox.trial.mailbox import Mailbox
from chalicelib.sandbox.trial.sandbox_stripe import SandboxStripe, check_sandbox, check_test_key
from chalicelib.sandbox.without_aws import gate_without_aws


def trial_gate(place: str, *, policies: bool) -> Gate:
    folder = Folder(Path(place))
    state = folder.read() if place else None
    if state is None:
        raise InvalidInputError(
            f"{FOLDER_VARIABLE} is set, and there is no trial in {quoted(place, 400)}. "
            f"Use the line that `payonce trial` prints or, for AWS, run: {LEAVE}"
        )

    @cache
    def with_the_key() -> Secrets:
        """Few commands call Stripe, and only those need the key."""
        key = check_test_key(os.environ.get(KEY_VARIABLE, ""))
        check_sandbox(state, key, state.stripe_url, folder.path)
        return state.secrets(key)

    stripe = SandboxStripe(check_safe_for_a_key(state.stripe_url), with_the_key)
    library = load_policies(state.policies) if policies else Library({})
    gate = gate_without_aws(SqliteStore(folder.database), stripe, state.secrets, library)
    migrate(gate)
    mailbox = Mailbox(folder.mail, f"http://{HOST}:{state.port}")
    return replace(gate, mailer=mailbox, topic=Events(None))
