"""Which agents' webhooks are in trouble."""

from collections.abc import Sequence

from chalicelib.domain.identity.agents import Agent
from chalicelib.domain.text import DAY, ago
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.outbox_records import WebhookHealth

_LOSS_SHOWN_SECONDS = 7 * DAY


def webhook_troubles(gate: Gate, agents: Sequence[Agent]) -> dict[str, str]:
    """What is wrong with each agent's webhook, in a sentence, by the agent's name."""
    webhooks = {agent.name: agent.webhook for agent in agents if agent.webhook}
    troubles = {}
    for endpoint in gate.begin().peek_all(map(records.endpoint, webhooks)):
        health, webhook = endpoint.health, webhooks[endpoint.agent]
        if health and health.webhook == webhook.id:
            troubles[endpoint.agent] = _in_words(health, webhook.host, gate.now())
    return {agent: words for agent, words in troubles.items() if words}


def _in_words(health: WebhookHealth, host: str, now: int) -> str:
    sentences = []
    if health.problem:
        sentences.append(
            f"The webhook at {host} {health.problem}. It began to fail {ago(health.since, now)}, "
            "and each event is tried for three days."
        )
    if health.gave_up_at > now - _LOSS_SHOWN_SECONDS:
        last = ago(health.gave_up_at, now)
        sentences.append(f"Some events were given up undelivered, the last {last}.")
    return " ".join(sentences)
