"""A click in Slack pays soon or never, and a woken worker leaves nothing to the sweeper."""

# Three minutes, and the most that a worker's clock is behind.
CLICK_KEEPS = 180 + 21
SOON = 60


def click(table, change):
    name, started = change.request["id"], change.worker.started
    if not change.clears or all(r["method"] != "slack" for r in change.request["reviews"]):
        return
    clicks = [click for click in table.evidence.clicks.values() if click.request == name]
    recent = [click for click in clicks if started <= click.at + CLICK_KEEPS]
    if not recent:
        yield f"P3: {name} was paid long after its click"
    elif all(click.refused_at < started for click in recent):
        yield f"P7: {name} was paid by a click that was said to have decided nothing"


def at_once(table):
    evidence = table.evidence
    for change in table.changes if evidence.faultless else ():
        name = change.request["id"]
        own = (r["link"]["sequence"] for r in change.receipts if r["link"]["subject"] == name)
        event = f"evt_{name}_{min(own, default=0)}"
        if evidence.pushed_at.get(event, 0) > change.at + SOON:
            yield f"P5: {event} waited for the sweeper"
