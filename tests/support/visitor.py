"""A reviewer at the console, without a real browser: cookies, forms and buttons by their words."""

import json
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import urlsplit

from werkzeug.test import Client

from chalicelib.gate.core.urls import CONSOLE
from chalicelib.gate.operate.reviewers import find_reviewer
from chalicelib.gate.signin import passkeys
from chalicelib.sandbox.browser import Page
from chalicelib.sandbox.dev import REVIEWER
from chalicelib.sandbox.inbox import first_link
from chalicelib.web.app import WebApp
from tests.support.authenticator import Authenticator
from tests.support.world import OPERATOR, PUBLIC_URL


@dataclass
class Button:
    action: str
    fields: dict
    attributes: dict
    words: str = ""

    @property
    def prompt(self):
        return json.loads(self.attributes.get("data-passkey", "null"))


class Screen(HTMLParser):
    def __init__(self, reply):
        super().__init__()
        self.reply, self.status, self.text = reply, reply.status_code, Page(reply.text).text
        self.path = reply.request.full_path.removeprefix(CONSOLE).removesuffix("?")
        self.buttons, self.links, self.tags = [], [], []
        self._form = self._pressable = None
        self.feed(reply.text)

    def button(self, words):
        return next(b for b in self.buttons if words in b.attributes.get("aria-label", b.words))

    def link(self, part):
        return next(link for link in self.links if part in link)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self.tags.append((tag, given))
        if tag == "form":
            self._form = given["action"], {}
        elif tag == "input" and given["type"] == "hidden":
            self._form[1][given["name"]] = given["value"]
        elif tag == "button":
            self.buttons.append(Button(*self._form, given))
            self._pressable = self.buttons[-1]
        elif tag == "a":
            self.links.append(given["href"])

    def handle_endtag(self, tag):
        self._pressable = None

    def handle_data(self, data):
        if self._pressable:
            self._pressable.words += data


class Visitor:
    def __init__(self, world, email=REVIEWER):
        self.world, self.email, self.passkey = world, email, None
        self.client = Client(lambda *call: WebApp(world.gate)(*call))

    def open(self, address="", **options):
        """A path under the console, any other path, or a link from a mail."""
        parts = urlsplit(address)
        path = parts.path if parts.path.startswith("/v1/") else CONSOLE + parts.path
        options = {"base_url": PUBLIC_URL, "follow_redirects": True} | options
        return Screen(self.client.open(path, query_string=parts.query, **options))

    def form_for(self, screen, words, **fields):
        """What pressing a button would send, with the box ticked and the passkey asked."""
        button = screen.button(words)
        form = button.fields | {"confirm": "yes"}
        if "name" in button.attributes:
            form[button.attributes["name"]] = button.attributes["value"]
        if button.prompt and self.passkey:
            form["passkey"] = self.passkey.answer(button.prompt, **fields)
        return form | fields

    def press(self, screen, words, **fields):
        form = self.form_for(screen, words, **fields)
        return self.open(screen.button(words).action, method="POST", data=form)

    def ask_for_link(self, wanted=""):
        self.world.work()
        self.press(self.open(wanted), "Email me a link", email=self.email)
        return first_link(self.world.mail[-1].text)

    def sign_in(self):
        link = self.ask_for_link()
        self.world.mail.pop()
        self.press(self.open(link), "Sign in")
        return self

    def invitation(self):
        gate = self.world.gate
        return passkeys.invite(gate, find_reviewer(gate, self.email), OPERATOR)

    def enrol(self):
        """This also signs in, with the new passkey."""
        self.passkey = Authenticator()
        self.press(self.open(self.invitation()), "Create a passkey", name="Phone")
        return self

    @property
    def signed_in(self):
        return self.open("/account").path == "/account"


def large(**quorum):
    return {"code": "LARGE", "outcome": "hold", "when": {">": [{"var": "amount"}, 25000]}, **quorum}
