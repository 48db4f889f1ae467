"""Why a rule was not evaluated, and what would supply the facts that it lacked."""

from collections.abc import Collection

from chalicelib.shadow.past import AGENT

_GATE_ONLY = "Only a running gate knows of attempts in flight, holds and rejections."
_NEVER_READ = {
    **dict.fromkeys(["prior.in_flight", "prior.rejected", "prior.refused"], _GATE_ONLY),
    **dict.fromkeys(["customer.under_review", "payee.under_review"], _GATE_ONLY),
    **dict.fromkeys(["invoice.paid", "invoice.given_back"], "A review does not read invoices."),
    "prior.by_hand": "Only a running gate knows what was made outside it.",
    "customer.currency": "A review does not read what currency a customer is billed in.",
    "customer.dispute_open": "A review does not read the disputes of a customer's other charges.",
    "charge.share_returned": "A review does not read a charge's transfer or fee.",
    "customer.age_days": "A review does not read when a customer was created.",
    "customer.charged": "A review does not read a customer's other charges.",
}
# By the start of a fact's name.
_TO_SUPPLY = {
    (
        "prior.duplicate",
        "prior.repeat",
        "prior.amount",
        "prior.age_hours",
        "prior.same_ticket",
        "target",
    ): ("It needs a row for each outflow, with its charge or its destination."),
    ("prior.same_to_customer",): (
        "It needs each refund on its own, with its customer: "
        "give the balance history and the payments export together."
    ),
    ("charge.dispute_open", "charge.inquiry_open"): (
        "It needs the disputes export, and a dispute that has not closed since."
    ),
    ("charge.metadata.",): "It needs that metadata of the charge: add the payments export.",
    ("charge.amount", "charge.refundable", "charge.age_days"): (
        "It needs the charge and all its refunds: export from an earlier date."
    ),
    ("customer.metadata.",): "It needs that metadata of the customer, which --stripe reads.",
    ("customer.id", "customer.count_30d", "customer.returned_30d", "customer.unreviewed_30d"): (
        "It needs each refund's customer: add the payments export."
    ),
    ("budgets.",): (
        "It needs the customer, the destination or the metadata that the budget is per."
    ),
    ("payee.new",): "It needs the destination: add the payouts or the transfers export.",
    ("metadata.",): "It needs that metadata as a column.",
    (AGENT,): "It needs the agent: give --agent-column.",
}


def why_lacking(facts: Collection[str]) -> str:
    """Nobody is sent for another export if the rule would still lack a fact."""
    remedies = []
    for fact in facts:
        remedy = next((how for starts, how in _TO_SUPPLY.items() if fact.startswith(starts)), None)
        if remedy is None:
            return _NEVER_READ.get(fact, "The history does not show it.")
        remedies.append(remedy)
    return " ".join(dict.fromkeys(remedies))
