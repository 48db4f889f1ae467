"""Stripe refuses the gate's own key. That is an outage: sends wait, and people are told."""

from chalicelib.domain.text import HOUR, one_line, span
from chalicelib.gate.core import records
from chalicelib.gate.core.context import Gate, log
from chalicelib.gate.core.ports import Push, UnavailableError
from chalicelib.gate.core.state import KeyRefusal
from chalicelib.gate.core.timing import RESEND_FOR_SECONDS
from chalicelib.gate.core.transaction import Transaction
from chalicelib.gate.core.urls import runs_locally
from chalicelib.gate.journal.outbox import ALERT, bulletin, put_in_outbox

# The log handler counts lines that carry this, and an alarm watches the count.
METRIC = "KeyRefusals"

_TELL_EVERY_SECONDS = HOUR

_NOT_YOURS = "Your own key is fine: an operator must mend this."
_REPLACE_IT = "payonce setup --replace stripe-key"
_MEANWHILE = (
    "Until then, what needs the key waits: agents are told to try again, approved payments and "
    "lists pause, and each is made once when the key works. Do not make them by hand. One that "
    f"has waited {span(RESEND_FOR_SECONDS)} is given up, and you will be told."
)


class KeyRefusedError(UnavailableError):
    @classmethod
    def of(cls, method: str, path: str, status: int) -> "KeyRefusedError":
        return cls(f"{_problem(method, path, status)}. {_NOT_YOURS}")


def report_refusal(gate: Gate, method: str, path: str, status: int) -> KeyRefusedError:
    """Raise the alarm, and queue mail to reviewers. Returns what to tell the caller."""
    _report(gate, status, _problem(method, path, status), _fix(gate, status))
    return KeyRefusedError.of(method, path, status)


def report_wrong_key(gate: Gate, why: str) -> KeyRefusedError:
    problem = "The gate's Stripe key may be for another account or mode, so it is not used"
    _report(gate, "wrong", problem, f"{why} An operator can run: {_REPLACE_IT}")
    return KeyRefusedError(f"{problem}. {_NOT_YOURS}")


def _report(gate: Gate, kind: int | str, problem: str, fix: str) -> None:
    # A watch uses its caller's key, and has nobody to tell.
    if gate.publishes:
        log.error("%s", problem, extra={"metric": METRIC})
        try:
            gate.with_at_least(1).transact(lambda tx: _tell(gate, tx, kind, problem, fix))
        except UnavailableError as error:
            log.warning("nobody was told of the key: %s", error)


def _tell(gate: Gate, tx: Transaction, kind: int | str, problem: str, fix: str) -> None:
    now, ref, name = gate.now(), records.key_refusal(kind), f"key-refused/{kind}"
    tx.load(ref, *(records.outbox_item("gate", f"{name}/{part}") for part in ("letter", "alert")))
    if (last := tx.get(ref)) and now < last.told_at + _TELL_EVERY_SECONDS:
        return
    alert = Push(problem, f"[Payonce] {problem}. {fix}", {"type": ALERT, "occasion": "key_refused"})
    bulletin(tx, "gate", name, now, problem, fix, _MEANWHILE)
    put_in_outbox(tx, "gate", f"{name}/alert", alert, now, now)
    tx.put(ref, KeyRefusal(now))


def _fix(gate: Gate, status: int) -> str:
    if status != 401:
        return "An operator can give the key that permission in Stripe's Dashboard."
    cause = "It may have been rolled or deleted."
    if runs_locally(gate):
        return f"{cause} For a trial, start it again with a new key in STRIPE_API_KEY."
    return f"{cause} An operator can run: {_REPLACE_IT}"


def _problem(method: str, path: str, status: int) -> str:
    if status == 401:
        return "Stripe refuses the gate's own Stripe key"
    return f"The gate's Stripe key may not {one_line(f'{method} {path[:100]}')}"
