"""`payonce shadow --stripe`, against the stand-in."""

import time

import pytest

from chalicelib.domain.text import DAY, HOUR
from chalicelib.sandbox.stripe.api import Answer, Fault
from chalicelib.sandbox.stripe.books import Books
from chalicelib.sandbox.stripe.server import StripeServer
from tests.support.command import payonce
from tests.support.exports import codes, refusal, review, unevaluated

KEY = "rk_test_reading"


class Account(StripeServer):
    """`interfere` may answer a call in the stand-in's place."""

    def __init__(self):
        self.ago = 0
        self.started = int(time.time())
        self.interfere = lambda call: None
        super().__init__(Books(lambda: self.started - self.ago))
        self.environment = {"STRIPE_API_KEY": KEY, "PAYONCE_STRIPE_URL": self.url}

    def answer(self, call):
        return self.interfere(call) or super().answer(call)

    def refund(self, ago, charge=None, amount=100, **fields):
        self.ago = ago
        charge = charge or self.books.add_charge(60000)["id"]
        return self.books.refund(charge, amount=amount, **fields)

    def forbid(self, *words):
        refused = Answer(403, '{"error": {"message": "The key lacks a permission."}}')
        self.interfere = lambda call: (
            refused if any(w in call.path + call.params for w in words) else None
        )

    def review(self, *options):
        return review("--stripe", *options, **self.environment)


@pytest.fixture
def account():
    made = Account()
    yield made
    assert made.api.writes == []
    made.close()


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    return slept


def test_ninety_days_are_read_page_by_page_with_the_windows_already_full(account):
    account.refund(200 * DAY)
    before = account.refund(90 * DAY + HOUR)
    made = [account.refund(90 * DAY - HOUR, before["charge"])]
    made += [account.refund(80 * DAY - n * HOUR) for n in range(230)]
    result = account.review()
    assert [*codes(result)] == [refund["id"] for refund in made]
    assert [pair["duplicate_of"] for pair in result["duplicates"]] == [before["id"]]
    assert "Credits" in result["warnings"][0]
    assert len(account.api.calls) == 3 + 3
    assert {call.headers["authorization"] for call in account.api.calls} == {f"Bearer {KEY}"}


def test_since_and_the_url_can_be_given(account):
    account.refund(11 * DAY)
    recent = account.refund(9 * DAY)
    result = review("--stripe", "--since", "10d", "--stripe-url", account.url, STRIPE_API_KEY=KEY)
    assert [*codes(result)] == [recent["id"]]


def test_the_key_goes_over_plain_http_only_to_loopback(account):
    url = account.url.replace("127.0.0.1", "0.0.0.0")
    assert "must be https" in refusal("--stripe", "--stripe-url", url, STRIPE_API_KEY=KEY)
    assert not account.api.calls


def test_a_stand_in_that_is_left_in_the_environment_is_not_taken_for_stripe(account):
    ran = payonce("shadow", "--stripe", **account.environment)
    assert f"Calling {account.url}, not Stripe" in ran.err


def test_a_charge_is_seen_as_it_was_then_and_not_as_it_is_now(account):
    old = account.refund(300 * DAY, amount=50000)
    charge = old["charge"]
    first = account.refund(9 * DAY, charge, 5000)
    account.ago = 8 * DAY
    account.books.dispute(charge, "warning_needs_response")
    last = account.refund(7 * DAY, charge, 4000)
    assert codes(account.review()) == {first["id"]: [], last["id"]: ["INQUIRY_OPEN"]}


def test_automatic_payouts_are_not_an_agents(account):
    automatic = account.books.payout(900_000, "usd", automatic=True)
    manual = account.books.payout(100, "usd", metadata={"by": "bot"})
    result = account.review("--agent-column", "by")
    assert codes(result) == {manual["id"]: ["NEW_PAYEE"]}
    assert result["skipped"][0]["ids"] == [automatic["id"]]
    assert "1 named agent" in result["assumptions"][0]


def test_a_rate_limit_is_waited_out(account, pauses):
    refund, limited = account.refund(DAY), [Fault.RATE_LIMIT] * 3
    account.interfere = lambda call: limited and account.api.answer(call, limited.pop())
    assert [*codes(account.review())] == [refund["id"]]
    assert pauses == [0.5, 1, 2]


def test_a_history_that_breaks_off_is_not_reported_as_whole(account, pauses):
    for n in range(101):
        account.refund(DAY - n)
    down = Answer(500, '{"error": {}}')
    account.interfere = lambda call: down if "starting_after" in call.params else None
    ran = payonce("shadow", "--stripe", **account.environment)
    assert (ran.code, ran.out) == (1, "")
    assert "kept answering 500" in ran.err


def test_what_the_key_may_not_read_is_named_and_the_rest_is_reviewed(account):
    again = account.refund(HOUR, account.refund(2 * HOUR)["charge"])
    account.forbid("payouts", "charge")
    result = account.review()
    assert codes(result)[again["id"]] == ["DUPLICATE_REFUND_WINDOW"]
    assert "may not read charges, payouts" in result["warnings"][1]
    assert unevaluated(result)["CUSTOMER_VELOCITY"] == 2


def test_a_key_that_may_list_nothing_or_is_wrong_fails_without_being_shown(account):
    account.forbid("/v1/")
    forbidden = payonce("shadow", "--stripe", **account.environment)
    account.interfere = lambda _: Answer(401, f'{{"error": {{"message": "Invalid key {KEY}"}}}}')
    wrong = payonce("shadow", "--stripe", **account.environment)
    assert (forbidden.code, wrong.code) == (1, 1)
    assert "Read access" in forbidden.err and "refused the key" in wrong.err
    assert KEY not in wrong.err


@pytest.mark.parametrize("key", ["", "pk_test_1", "rk_te st"])
def test_without_a_usable_key_nothing_is_sent(account, key):
    assert "STRIPE_API_KEY" in refusal("--stripe", **account.environment | {"STRIPE_API_KEY": key})
    assert account.api.calls == []


def test_a_terminal_is_asked_for_the_key_and_shown_progress(account, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_, hide_input, err: hide_input and KEY)
    terminal = {"STRIPE_API_KEY": "", "FORCE_COLOR": "1", "TERM": "xterm"}
    ran = payonce("shadow", "--stripe", "--json", **account.environment | terminal)
    assert ran.json["decisions"] == []
    assert "Reading invoice items" in ran.err
