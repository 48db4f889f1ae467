"""An agent's webhook gets each of its changes, and no other agent's. Without faults, in order."""

from operator import itemgetter

from .channels import SOON
from .table import DAY, SLACK

TRIED_FOR = 3 * DAY - 2 * SLACK


def delivered(table):
    evidence, first = table.evidence, {}
    for delivery in evidence.deliveries:
        shown = delivery.event["data"]["object"]
        first.setdefault((shown["id"], delivery.event["sequence"]), delivery)
        if not delivery.url.endswith(f"/{table.first[shown['id']]['agent']}"):
            yield f"P8: {delivery.event['id']} went to another agent's webhook"
    for change in table.changes:
        name, agent = change.request["id"], change.request["agent"]
        if table.agent(agent).get("webhook") and _had_a_webhook(table, change):
            delivery = first.get((name, change.request["receipt"]["sequence"]))
            yield from _amiss(evidence, change, delivery)
    if evidence.faultless and sorted(first, key=itemgetter(0)) != sorted(first):
        yield "P5: a webhook that never failed got a request's events out of order"


def _amiss(evidence, change, delivery):
    what = f"{change.request['id']} became {change.request['status']}"
    if delivery is None:
        if change.at + TRIED_FOR > evidence.calm_from:
            yield f"P5: {what}, and its agent's webhook never heard"
    elif evidence.faultless and delivery.at > change.at + SOON:
        yield f"P5: {what}, and its agent's webhook waited for the sweeper"


def _had_a_webhook(table, change):
    began = table.commits_before(change.worker.started)
    return table.agent(change.request["agent"], began).get("webhook")
