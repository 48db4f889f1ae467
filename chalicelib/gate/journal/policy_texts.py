"""Each policy's text is stored once under its digest, so that any decision can be run again."""

from chalicelib.domain.errors import InvalidInputError
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate
from chalicelib.gate.core.state import PolicyPart
from chalicelib.gate.core.transaction import Transaction
from chalicelib.policy.library import restore
from chalicelib.policy.policy import Policy, digest_of

# At four bytes each, these still fit in one 400 KB item.
_PART_CHARS = 90_000


def keep_policy(gate: Gate, policy: Policy) -> None:
    def work(tx: Transaction) -> None:
        if tx.get(records.policy_part(policy.digest, 0)) is None:
            starts = range(0, len(policy.text), _PART_CHARS)
            for number, start in enumerate(starts):
                part = PolicyPart(policy.text[start : start + _PART_CHARS], len(starts))
                tx.put(records.policy_part(policy.digest, number), part)

    if policy.digest not in gate.kept_policies:
        gate.transact(work)
        gate.kept_policies.add(policy.digest)


def copy_policy(source: Gate, gate: Gate, digest: str) -> None:
    """From one table to another, if the first has it."""
    first = None if digest in gate.kept_policies else source.read(records.policy_part(digest, 0))
    refs = [records.policy_part(digest, number) for number in range(first.parts if first else 0)]

    def work(tx: Transaction) -> None:
        for ref in refs:
            if tx.get(ref) is None:
                tx.put(ref, source.read(ref))

    if refs:
        gate.transact(work)
        gate.kept_policies.add(digest)


def kept_policy(gate: Gate, digest: str) -> Policy:
    text = kept_policy_text(gate, digest)
    if digest_of(text) != digest:
        raise InvalidInputError(f"The table's copy of the policy {digest} is missing or altered.")
    return restore(text)


def kept_policy_text(gate: Gate, digest: str) -> str:
    tx = gate.begin()
    first = tx.get(records.policy_part(digest, 0))
    parts = (tx.get(records.policy_part(digest, n)) for n in range(first.parts if first else 0))
    return "".join(part.text for part in parts if part)
