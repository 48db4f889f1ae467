"""payonce restore"""

from contextlib import suppress
from typing import Annotated

import typer

from chalicelib.cli.connection import Accounts, connect, gate_name, operator
from chalicelib.cli.output import CHECK_FAILED, AsJson, print_json, print_table, say
from chalicelib.cli.periods import parse_moment
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.text import moment, plural
from chalicelib.gate.core.ports import UnavailableError
from chalicelib.gate.operate.restore import Restoration, catch_up
from chalicelib.gate.present.api_objects import request_object
from chalicelib.gate.query.overview import current_freeze

app = typer.Typer()


@app.command()
def restore(
    since: Annotated[
        str, typer.Option(metavar="TIME", help="What it was restored to: 2026-11-30T14:05:00Z.")
    ],
    table: Annotated[
        str | None, typer.Option(help="The restored table, if it is not yet the gate's own.")
    ] = None,
    accounts: Accounts = None,
    as_json: AsJson = False,
) -> None:
    """After restoring the table, settle what it has forgotten against Stripe. Sends nothing."""
    at, gate = parse_moment("--since", since), connect(table=table)
    # With no policies, the longest duplicate window that any could have is assumed.
    with suppress(InvalidInputError):
        gate = connect(policies=True, table=table)
    if at > gate.now():
        raise InvalidInputError(f"--since: {moment(at)} has not come yet. Check its time zone.")
    if table not in (None, gate_name()):
        # A table that is gone, or broken, sends nothing either.
        with suppress(UnavailableError):
            if current_freeze(connect()) is None:
                raise InvalidInputError(
                    f"The gate {gate_name()} is still paying, and the restored table would not "
                    "know. First run: payonce freeze"
                )
    done = catch_up(gate, at, operator(), accounts or ())
    if as_json:
        print_json(
            {
                "settled": [request_object(request, gate.now()) for request in done.settled],
                "in_doubt": [request_object(request, gate.now()) for request in done.in_doubt],
                "unlisted": [*done.unlisted],
                "only_accounts": None if done.only_accounts is None else [*done.only_accounts],
            }
        )
    else:
        _explain(done, at)
    if done.in_doubt or done.unlisted:
        raise typer.Exit(CHECK_FAILED)


def _explain(done: Restoration, at: int) -> None:
    rows = [
        (r.id, r.agent, str(r.movement), r.status, r.stripe_id or "")
        for r in (*done.settled, *done.in_doubt)
    ]
    print_table(["Request", "Agent", "For", "Now", "At Stripe"], rows, "Nothing had to change.")
    say(f"\nSettled {plural(len(done.settled), 'request')} from Stripe, since {moment(at)}.")
    if done.in_doubt:
        say(
            f"Stripe cannot speak for {plural(len(done.in_doubt), 'open request')}, now unknown. "
            "Find out, then run: payonce requests resolve ID executed|failed",
            "yellow",
        )
    for action in done.unlisted:
        say(
            f"The gate's key may not list {action}s, so any that the table forgot could be paid "
            "again. Give it that permission, and run this again.",
            "yellow",
        )
    if done.only_accounts is not None:
        read = ", ".join(done.only_accounts) or "none"
        say(
            f"A policy permits every connected account, and these were read: {read}. If an agent "
            "acted on another in the gap, run this again with --account ID.",
            "yellow",
        )
    say(
        "The gate is frozen. Repeat the gap's key rotations, revocations, agents' freezes, changes "
        "to agents and reviewers, rejections and erasures. Then: payonce unfreeze"
    )
