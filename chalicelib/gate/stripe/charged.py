"""What a customer has paid. It costs a call to Stripe, so it is read only for a rule that asks."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from chalicelib.domain.actions.base import Action
from chalicelib.domain.actions.subject import Subject
from chalicelib.domain.stripe.objects import Charge
from chalicelib.gate.core.context import Gate
from chalicelib.gate.stripe.reads import Reader, understood
from chalicelib.policy.facts import CHARGED
from chalicelib.policy.policy import Policy

MOST_CHARGES = 300


def wants_charged(policy: Policy, action: Action) -> bool:
    return CHARGED in policy.facts_read and CHARGED in policy.reads_for(action.name)


def with_charged(gate: Gate, policy: Policy, action: Action, subject: Subject) -> Subject:
    if not (wants_charged(policy, action) and subject.customer):
        return subject
    stripe, charged = Reader(gate.on_account(action.account)), Counter[str]()
    with understood():
        listed = stripe.each("/v1/charges", customer=subject.customer.id)
        for charge in map(Charge.model_validate, islice(listed, MOST_CHARGES)):
            charged[charge.currency] += charge.paid
    return replace(subject, charged=charged)
