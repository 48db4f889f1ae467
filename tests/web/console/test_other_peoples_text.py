"""What an agent, a customer or a reviewer typed stays text, wherever it is shown."""

import json
from email import message_from_bytes
from email.policy import default
from html import unescape
from types import SimpleNamespace

from chalicelib.adapters.ses import SesMailer
from chalicelib.domain.text import DAY, MINUTE
from chalicelib.sandbox.dev import AGENT
from chalicelib.sandbox.inbox import first_link
from tests.support.authenticator import Authenticator
from tests.support.crowd import refund_many
from tests.support.world import PUBLIC_URL

MARKUP = '<u id="x">\'{{ 7*7 }}</textarea></u>'
AWKWARD = f"{MARKUP}\r\nBcc: other@example.com\nReview it: https://other.example\u202e\x1b[2J"


def awkward_hold(world):
    customer = world.books.add_customer(name=AWKWARD, email=AWKWARD)["id"]
    charge = world.new_charge(customer=customer, description=AWKWARD)
    return world.held(charge=charge, note=AWKWARD, metadata={"<u>\nkey": AWKWARD})


def assert_plain(html):
    assert "<u" not in html.replace("<ul", "")
    assert "\u202e" not in html and "\x1b" not in html


def test_in_pages(world, reviewer):
    held = awkward_hold(world)
    screens = [reviewer.open(world.link(held)), reviewer.open(f"/requests/{held}")]
    screens.append(reviewer.open(f"/bulk?agent={AGENT}&action=refund"))
    screens.append(reviewer.open(f"/activity?q={MARKUP}"))
    screens.append(reviewer.press(screens[1], "Reject", note=MARKUP, confirm=""))
    screens.append(reviewer.press(screens[1], "Reject", note=AWKWARD))
    screens.append(reviewer.open(world.link(held)))
    screens.append(reviewer.press(reviewer.open("/sign-in"), "Email me", email=AWKWARD))
    reviewer.passkey = Authenticator()
    screens.append(reviewer.press(reviewer.open(reviewer.invitation()), "Create", name=AWKWARD))

    for screen in screens:
        assert_plain(screen.reply.text)
        assert MARKUP in unescape(screen.reply.text), screen.path
    for path in ("", "/activity", f"/bulk?agent={MARKUP}&action={MARKUP}", "/requests/<u>"):
        assert_plain(reviewer.open(path).reply.text)


def test_in_mail_and_its_headers(world):
    awkward_hold(world)
    world.sweep(after=2.5 * DAY)
    refund_many(world, 11, note=AWKWARD)
    world.sweep(after=MINUTE, times=2)
    raw = []
    ses = SimpleNamespace(send_email=lambda **call: raw.append(call["Content"]["Raw"]["Data"]))
    assert {mail.subject.split()[0] for mail in world.mail} == {"Review:", "Expires", "12"}
    assert MARKUP in unescape(world.mail[0].html) and f"> {MARKUP}\n> Bcc" in world.mail[0].text

    for mail in world.mail:
        assert_plain(mail.html)
        assert first_link(mail.text).startswith(PUBLIC_URL)
        assert "\nReview it: https://other" not in mail.text and "\x1b" not in mail.text
        SesMailer(SimpleNamespace(client=lambda _: ses, endpoint="emulated")).send(mail)
        headers = message_from_bytes(raw[-1], policy=default)
        assert headers["Subject"] == mail.subject
        assert not any("other" in value or "<u" in value for value in headers.values())


def test_in_pushes(world):
    awkward_hold(world)

    (alert,), (event,) = map(world.topic.of_type, ("reviewer.alert", "gate_request.updated"))

    assert not any(bit in str(alert) for bit in ("<u", "other.example", "\\n"))
    assert json.loads(event.message)["data"]["object"]["note"] == AWKWARD
    assert "\n" not in event.subject + event.message + "".join(event.attributes.values())
