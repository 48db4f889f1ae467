"""Each parser refuses in words, or gives what a second reading would. It never just breaks."""

import json
from codecs import BOM_UTF8
from contextlib import contextmanager, suppress
from urllib.parse import parse_qsl

import pydantic_core
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.datastructures import Headers

from chalicelib.adapters.policy_files import read_sources, shipped_directory
from chalicelib.domain.actions.base import ACTIONS
from chalicelib.domain.actions.params import parse_params
from chalicelib.domain.documents import digest, parse_object
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.log.blocks import log_header
from chalicelib.domain.log.receipts import ReceiptLink
from chalicelib.domain.log.signing import Signer
from chalicelib.domain.log.verify import verify
from chalicelib.domain.money import MAX_AMOUNT
from chalicelib.domain.stripe.objects import flatten
from chalicelib.domain.text import printable
from chalicelib.policy.library import Library
from chalicelib.web.forms import parse_form
from chalicelib.web.mcp.rpc import RpcError, read_message, revision_of
from chalicelib.web.native_body import parse_body
from tests.fuzz.samples import PARAMS, POLICY, as_form, tool_call, tool_headers
from tests.fuzz.strategies import always, each_spoiling, fuzzing, garbled, json_like, spoiled

actions = st.sampled_from(list(PARAMS))
forms = actions.flatmap(
    lambda name: st.tuples(
        st.just(name), spoiled(PARAMS[name]).map(as_form) | garbled(as_form(PARAMS[name]))
    )
)
bodies = actions.flatmap(lambda name: json_like(PARAMS[name] | {"action": name, "note": "Why"}))

SIGNER = Signer("11" * 32)
DEFAULT_POLICY = {"default": read_sources(shipped_directory())["default"]}


@contextmanager
def refused_in_words():
    try:
        yield
    except InvalidInputError as error:
        assert str(error) == printable(str(error)), "safe to show in a terminal"
        assert max(map(len, str(error).splitlines())) < 1000


def check_action(action):
    """What was accepted can be stored, read back, and named for what it is."""
    stored = type(action).model_validate_json(action.model_dump_json())
    assert stored.fingerprint == action.fingerprint
    assert action.amount is None or (type(action.amount) is int and 0 < action.amount <= MAX_AMOUNT)
    assert all(name.count("[") == name.count("]") <= 1 for name, _ in flatten(action.params))


@fuzzing()
@given(forms)
def test_a_form_is_refused_or_loses_nothing(form):
    _, encoded = form
    with refused_in_words():
        parsed = parse_form(encoded)

        plainly = parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")
        assert sorted(value for _, value in flatten(parsed)) == sorted(v for _, v in plainly)
        assert parse_form(as_form(parsed)) == parsed


@fuzzing()
@given(bodies)
@always(json.dumps(body).encode() for body in each_spoiling({"note": ""}))
def test_json_is_refused_or_read_as_another_parser_reads_it(body):
    with refused_in_words():
        parsed = parse_object(body)

        assert parsed == pydantic_core.from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False)
        assert json.loads(body, object_pairs_hook=tuple) == as_pairs(parsed), "nothing was dropped"


def as_pairs(value):
    if isinstance(value, dict):
        return tuple((key, as_pairs(item)) for key, item in value.items())
    return [as_pairs(item) for item in value] if isinstance(value, list) else value


@fuzzing()
@given(forms)
@always(("refund", as_form(params)) for params in each_spoiling(PARAMS["refund"]))
def test_a_form_that_is_accepted_means_the_same_in_json(form):
    name, encoded = form
    with refused_in_words():
        sent = parse_form(encoded)
        action = parse_params(ACTIONS[name], sent, form=True)

        check_action(action)
        assert str(action.amount) == sent.get("amount", "None").lstrip("0")
        assert ACTIONS[name].model_validate(action.params) == action


@fuzzing()
@given(bodies)
@always(
    json.dumps(body).encode() for body in each_spoiling(PARAMS["refund"] | {"action": "refund"})
)
def test_a_native_body_that_is_accepted_keeps_its_amount(body):
    with refused_in_words():
        sent = parse_object(body)
        action = parse_body(sent)[0].action

        check_action(action)
        assert action.amount == sent["amount"] if "amount" in sent else action.amount is None


@fuzzing()
@given(json_like(POLICY))
def test_a_policy_is_refused_or_its_stored_text_is_the_same_policy(source):
    policy = None
    with refused_in_words():
        policy = Library(DEFAULT_POLICY | {"team": source})["team"]

    if policy:
        assert Library({"stored": policy.text.encode()})["stored"].digest == policy.digest


def sealed_log():
    lines, head = [log_header(2)], None
    for number in (1, 2):
        content = {"object": "receipt", "id": f"rc_{number}", "facts": {"amount": 24000}}
        block = SIGNER.seal([ReceiptLink("gr_1", number, digest(content))], head, now=number)
        lines += [block.as_json(), content | {"hash": digest(content)}]
        head = block.head
    return lines


LOG = sealed_log()


@fuzzing()
@given(
    spoiled(LOG).map(lambda log: "\n".join(map(json.dumps, log)))
    | garbled("\n".join(map(json.dumps, LOG)).encode()).map(lambda log: log.decode("latin-1"))
)
def test_a_log_passes_only_if_it_says_what_was_sealed(text):
    lines = text.split("\n")

    flaw = verify(lines, [SIGNER.public_key]).flaw

    if flaw is None:
        assert [json.loads(line) for line in lines if line.strip()] == LOG
    else:
        assert flaw.problem == printable(flaw.problem)


def test_the_unspoiled_samples_are_good():
    assert parse_object(BOM_UTF8 + json.dumps(POLICY).encode()) == POLICY
    assert verify(map(json.dumps, LOG), [SIGNER.public_key]).flaw is None
    assert "team" in Library(DEFAULT_POLICY | {"team": json.dumps(POLICY).encode()})
    for name, params in PARAMS.items():
        from_form = parse_params(ACTIONS[name], parse_form(as_form(params)), form=True)
        assert from_form == parse_body(params | {"action": name})[0].action


@fuzzing()
@given(json_like(tool_call("create_refund", {"amount": 1})))
@always(json.dumps(body).encode() for body in each_spoiling(tool_call("create_refund", {})))
def test_a_json_rpc_message_is_accepted_only_if_its_headers_agree(body):
    with suppress(RpcError):
        message = read_message(body)
        revision_of(message, Headers(tool_headers("create_refund")))

        if message.method != "initialize" and message.id is not None:
            assert message.method == "tools/call"
            assert message.params.get("name", "create_refund") == "create_refund"
            assert type(message.id) in (int, str)
