"""payonce slack"""

import json

from chalicelib.cli.connection import StageLabel, site_of
from chalicelib.cli.output import AsJson, group, print_json, say
from chalicelib.domain.errors import InvalidInputError
from chalicelib.gate.core.ports import UnavailableError

app = group("Decide holds in Slack.")


@app.command()
def manifest(stage: StageLabel = None, as_json: AsJson = False) -> None:
    """Print the manifest from which to create the gate's Slack app."""
    from chalicelib.deploy.provision import slack_app

    site = site_of(stage)
    url = site.public_url()
    if url is None:
        raise InvalidInputError(
            "Slack needs the gate's URL, and it has none yet. "
            f"Run {site.stage.deploy}, then {site.stage.setup}."
        )
    print(json.dumps(slack_app.manifest(site.stage, url), indent=None if as_json else 2))
    if not as_json:
        say(
            "\nAt https://api.slack.com/apps, create an app from this manifest, install it, and "
            f"invite it to a channel. Then run: {site.stage.setup} --slack-channel ID",
            stderr=True,
        )


@app.command()
def test(stage: StageLabel = None, as_json: AsJson = False) -> None:
    """Post a message whose button tells each person whether they can decide."""
    from chalicelib.gate.core.slack_port import SlackError
    from chalicelib.gate.outbox.slack_messages import greeting

    site = site_of(stage)
    slack = site.gate.connected_slack()
    if slack is None:
        raise InvalidInputError(
            f"The gate has no Slack. Begin with: {site.stage.command('payonce slack manifest')}"
        )
    try:
        place = slack.post(greeting())
    except SlackError as error:
        doctor = site.stage.command("payonce doctor")
        raise UnavailableError(f"{error} To see why, run: {doctor}") from None
    if as_json:
        print_json({**place._asdict()})
    else:
        say("Posted. Press its button. If no answer comes, the signing secret or the URL is wrong.")
