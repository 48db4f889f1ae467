"""One attempt for each call, with the bytes that it was given, by the way that the host allows."""

import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from werkzeug import Request, Response

from chalicelib.adapters import stripe_api
from chalicelib.adapters.stripe_api import StripeApi
from chalicelib.domain.stripe.objects import StripeCall
from chalicelib.gate.core.ports import Secrets
from chalicelib.sandbox.loopback import Server

REFUND = StripeCall("POST", "/v1/refunds", "charge=ch_1&metadata[a]=b")


def stripe_at(url):
    return StripeApi(url, lambda: Secrets("sk_test_1", "", ""))


def first_heard(listener, url, call=REFUND):
    """What a server hears before it hangs up. The call has no answer, and is not made again."""
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(stripe_at(url).send, call, timeout_seconds=30)
        with listener.accept()[0] as connection:
            heard = connection.recv(4096)
        assert reply.result() is None
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()
    return heard


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(30)
        yield listening


def address_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_call_that_is_hung_up_on_is_sent_once_and_as_it_was_written(listener):
    call = StripeCall("DELETE", "/v1/coupons/a%2Fb", "prorate=true")

    heard = first_heard(listener, f"http://{address_of(listener)}/", call)

    assert heard.startswith(b"DELETE /v1/coupons/a%2Fb?prorate=true HTTP/1.1\r\n")


def test_a_redirect_is_not_followed():
    bodies = []

    def redirect(http):
        bodies.append(http.get_data())
        return Response(status=307, headers={"Location": "/v1/payouts"})

    server = Server().serve(Request.application(redirect), threads=1)
    reply = stripe_at(server.url).send(REFUND, timeout_seconds=30)
    server.close()

    assert (reply, bodies) == (None, [REFUND.params.encode()])


def test_https_goes_through_the_hosts_proxy_which_never_sees_the_key(listener, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", f"ana:p%40ss@{address_of(listener)}")

    heard = first_heard(listener, f"https://{address_of(listener)}")

    assert heard.startswith(f"CONNECT {address_of(listener)} ".encode())
    assert (b"Basic YW5hOnBAc3M=" in heard, b"sk_test" in heard) == (True, False)


@pytest.mark.parametrize(
    ("scheme", "no_proxy", "begins"), [("http", "", b"POST /v1/"), ("https", "127.0.0.1", b"\x16")]
)
def test_plain_http_and_no_proxy_go_direct(listener, monkeypatch, scheme, no_proxy, begins):
    monkeypatch.setenv("no_proxy", no_proxy)
    monkeypatch.setenv("all_proxy", f"http://{address_of(listener)}")

    assert first_heard(listener, f"{scheme}://{address_of(listener)}").startswith(begins)


def test_after_a_quiet_spell_a_write_takes_no_connection_that_may_be_dead(monkeypatch):
    ports, now = [], [1000.0]
    monkeypatch.setattr(stripe_api, "time", SimpleNamespace(time=lambda: now[0]))

    def answer(http):
        ports.append(http.environ["REMOTE_PORT"])
        return Response('{"id": "re_1"}')

    server = Server().serve(Request.application(answer), threads=1)
    stripe = stripe_at(server.url)
    for quiet, call in [(0, REFUND), (0.5, REFUND), (30, StripeCall("GET", "/v1/x")), (30, REFUND)]:
        now[0] += quiet
        assert stripe.send(call, timeout_seconds=30).ok
    server.close()

    assert [port == ports[0] for port in ports] == [True, True, True, False]
