"""Whether holds reach Slack, and clicks reach the gate."""

from collections.abc import Iterator

from chalicelib.adapters.slack_api import SCOPES, SlackApi
from chalicelib.deploy.doctor.findings import Finding, failed, ok, warning
from chalicelib.deploy.site import Site
from chalicelib.gate.core.slack_port import SlackError
from chalicelib.gate.outbox.slack_channel import failing_in_slack, slack_health
from chalicelib.gate.review.slack_clicks import signing_secret_proven

_DEAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
_INVITE = "In the channel, type /invite and choose the app."
# Slack allows about 50 such look-ups a minute.
_REVIEWERS_LOOKED_UP = 40


def slack(site: Site) -> Iterator[Finding]:
    api, gate = site.gate.slack, site.gate
    if not (isinstance(api, SlackApi) and api.channel()):
        yield ok("The gate does not use Slack.")
        return
    if count := failing_in_slack(gate):
        yield failed(
            f"Messages and clicks that are failing: {count:,}. {slack_health(gate).last_error}",
            "Put right anything else that is said here. They are tried again for three days.",
        )
    try:
        yield from _app(site, api)
    except SlackError as error:
        if error.code in _DEAD_TOKEN:
            yield failed(
                f"The token is refused. {error}", f"{site.stage.setup} --replace slack-token"
            )
        elif error.code == "channel_not_found":
            yield failed(f"The app can see no channel {api.channel()}.", _INVITE)
        else:
            yield failed(f"{error} Mail is not affected.", "Run this again in a while.")


def _app(site: Site, api: SlackApi) -> Iterator[Finding]:
    stage, app = site.stage, api.installation()
    if missing := [scope for scope in SCOPES if scope not in app.scopes]:
        manifest = stage.command("payonce slack manifest")
        yield failed(f"The app lacks {', '.join(missing)}.", f"Reinstall it from: {manifest}")
        return
    channel = api.conversation()
    if channel.archived:
        yield failed(f"#{channel.name} is archived.", f"{stage.setup} --slack-channel ID")
    elif not channel.joined:
        yield failed(f"The app is not in #{channel.name}.", _INVITE)
    if channel.shared_outside:
        yield warning(
            f"#{channel.name} is shared with another organisation, which sees every hold.",
            f"{stage.setup} --slack-channel ID",
        )
    for email in site.reviewers()[:_REVIEWERS_LOOKED_UP]:
        user = api.user_with(email)
        if fault := user.unfit if user else "was not found":
            yield warning(
                f"{email} cannot decide in Slack: their account {fault}.",
                "Make them a member of the workspace under that address, or leave them to mail.",
            )
    if not signing_secret_proven(site.gate):
        yield warning(
            "No click has arrived under this signing secret, so it may be the wrong one.",
            f"{stage.command('payonce slack test')}, and press the button that it posts.",
        )
    yield ok(f"Holds go to #{channel.name} in {app.team}, and clicks have arrived.")
