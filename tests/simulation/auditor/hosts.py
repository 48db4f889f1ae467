"""An MCP host is answered before it gives up, and a worker finishes what there was no time for."""

from .channels import SOON
from .table import IN_FLIGHT

HOST_WAITS = 5


def in_time(table):
    evidence = table.evidence
    for reply in evidence.replies if evidence.faultless and evidence.quick_table else ():
        took = reply.at - reply.worker.started
        if _by_a_host(table, reply.worker) and took > HOST_WAITS:
            yield f"P7: a host had given up on its call, which took {took:.1f} seconds"


def handed_over(table):
    undisturbed = table.evidence.faultless and not any(table.frozen)
    for name, born in table.born.items() if undisturbed else ():
        if born.clears and _by_a_host(table, born.worker):
            soon = [c for c in table.changes if c.request["id"] == name and c.at < born.at + SOON]
            if soon[-1].request["status"] in IN_FLIGHT:
                yield f"P5: {name} was left for the sweeper to send"


def _by_a_host(table, worker):
    ask = table.evidence.asks.get(worker)
    return ask and ask.path.endswith("/mcp")
