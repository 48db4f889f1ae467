"""The kinds of value that a policy file holds, each with its message for a wrong one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, WithJsonSchema

from chalicelib.domain.actions import ActionName
from chalicelib.domain.actions.params import ACCOUNT
from chalicelib.domain.budgets.counts import BY_METADATA, SCOPES
from chalicelib.domain.budgets.periods import CALENDAR_UNITS
from chalicelib.domain.errors import InvalidInputError, did_you_mean
from chalicelib.domain.identity.reviewers import GROUP, check_email
from chalicelib.domain.money import Money
from chalicelib.domain.text import DAY, HOUR, MINUTE, quoted
from chalicelib.domain.windows.periods import (
    LONGEST_BUDGET_SECONDS,
    LONGEST_HOLD_SECONDS,
    LONGEST_WINDOW_SECONDS,
)

_AMOUNT = r"[0-9]+(\.[0-9]+)?"
_CALL = r"(POST|DELETE) /v1(/([A-Za-z0-9_-]+|\*))+"
_CODE = r"[A-Z][A-Z0-9_]{0,63}"
_CURRENCY = r"[a-z]{3}|usdc"
_DURATION = r"([0-9]{1,9})([smhd])"
_RESOURCE = r"[a-z_]+(/[a-z_]+)*"
_GROUP = f"@{GROUP}"
_RATE = r"[0-9]{1,9}(\.[0-9]{1,12})?"
_SCOPE = rf"{'|'.join(SCOPES)}|{re.escape(BY_METADATA)}[^\[\]]{{1,40}}"

# In `ticket_url`: a key of the request's metadata.
TICKET_KEY = re.compile(r"\{([^{}\[\]]{1,40})\}")
_TICKET_URL = rf"https://[A-Za-z0-9.-]+(:[0-9]+)?/[^\s{{}}]*({TICKET_KEY.pattern}[^\s{{}}]*)+"

_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}


def seconds_in(duration: str) -> int:
    match = re.fullmatch(_DURATION, duration)
    if not match:
        raise ValueError(f'{quoted(duration)} is not a duration, like "90s", "15m", "24h" or "3d"')
    return int(match[1]) * _UNITS[match[2]]


def minor_units(amounts: Mapping[str, str]) -> dict[str, int]:
    return {name: Money.from_major(amount, name).amount for name, amount in amounts.items()}


def _duration(text: str) -> str:
    if not 0 < seconds_in(text) <= min(LONGEST_HOLD_SECONDS, LONGEST_WINDOW_SECONDS):
        raise ValueError("it must be between 1s and 30d")
    return text


def _ticket_url(text: str) -> str:
    if len(text) > 500 or not re.fullmatch(_TICKET_URL, text):
        raise ValueError(
            "it must be an https address with a key of the agent's metadata in braces after the "
            'host, like "https://help.example.com/tickets/{ticket}"'
        )
    return text


def _period(text: str) -> str:
    if text in CALENDAR_UNITS:
        return text
    if not re.fullmatch(_DURATION, text):
        hint = did_you_mean(text, CALENDAR_UNITS)
        raise ValueError(
            f'{quoted(text)} is not a period. Give a rolling one, like "24h" or "90d", '
            f"or the calendar's {', '.join(CALENDAR_UNITS)}.{hint}"
        )
    if not HOUR <= seconds_in(text) <= LONGEST_BUDGET_SECONDS:
        months = ' For a month, write "month" or "30d".' * text.endswith("m")
        raise ValueError(f"it must be between 1h and 366d.{months}")
    return text


def _scope(text: str) -> str:
    if not re.fullmatch(_SCOPE, text):
        names = f"{', '.join(SCOPES)} or {BY_METADATA}KEY"
        hint = did_you_mean(text, SCOPES) or f' For a ticket, write "{BY_METADATA}ticket".'
        raise ValueError(f"a budget is per {names}, not {quoted(text)}.{hint}")
    return text


def _rate(text: str) -> str:
    if not re.fullmatch(_RATE, text) or not float(text):
        raise ValueError(f'{quoted(text)} is not a rate. Write a number above 0, like "1.08"')
    return text


def _timezone(name: str) -> str:
    # Some systems answer to "localtime", which would be one zone here and another in Lambda.
    with suppress(KeyError, ValueError, OSError):
        if ZoneInfo(name).key != "localtime":
            return name
    hint = did_you_mean(name, available_timezones() - {"localtime"})
    raise ValueError(f'{quoted(name)} is not a time zone, like "Europe/Berlin".{hint}')


def _amounts(by_currency: dict[str, str]) -> dict[str, str]:
    try:
        minor_units(by_currency)
    except InvalidInputError as error:
        raise ValueError(str(error)) from None
    return by_currency


def _approver(text: str) -> str:
    if text.startswith("@"):
        if not re.fullmatch(_GROUP, text):
            raise ValueError(f'{quoted(text)} is not a group, like "@support-leads"')
        return text
    try:
        return check_email(text)
    except InvalidInputError as error:
        group = f' For a group, write "@{text}".' if re.fullmatch(_GROUP, f"@{text}") else ""
        raise ValueError(f"{error}{group}") from None


def _like(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f'{quoted(text)} should look like "{example}"')
        return text

    return AfterValidator(check)


def _shown_as(pattern: str) -> WithJsonSchema:
    """For editors. The loader's own check has the better message."""
    return WithJsonSchema({"type": "string", "pattern": f"^({pattern})$"})


Duration = Annotated[str, AfterValidator(_duration), _shown_as(_DURATION)]
RuleCode = Annotated[str, _like(_CODE, "TOO_OLD"), _shown_as(_CODE)]
CallPattern = Annotated[str, _like(_CALL, "DELETE /v1/subscriptions/*"), _shown_as(_CALL)]
Resource = Annotated[str, _like(_RESOURCE, "payment_intents"), _shown_as(_RESOURCE)]
ParamName = Annotated[str, _like(r"\w+(\[\w+\])*", "address[city]")]
MetadataKey = Annotated[str, _like(r"[^\[\]]{1,40}", "ticket_id")]
Account = Annotated[str, _like(rf"\*|{ACCOUNT}", "acct_1")]
LimitName = Annotated[str, _like(r"[\w-]{1,64}", "daily_cap")]
Currency = Annotated[str, _like(_CURRENCY, "usd"), _shown_as(_CURRENCY)]
Amounts = Annotated[dict[Currency, Annotated[str, _shown_as(_AMOUNT)]], AfterValidator(_amounts)]
Actions = list[ActionName]
Approver = Annotated[str, AfterValidator(_approver)]
Rate = Annotated[str, AfterValidator(_rate), _shown_as(_RATE)]
Scope = Annotated[str, AfterValidator(_scope), _shown_as(_SCOPE)]
TicketUrl = Annotated[str, AfterValidator(_ticket_url)]
TimeZone = Annotated[str, AfterValidator(_timezone)]
Over = Annotated[str, AfterValidator(_period), _shown_as("|".join([_DURATION, *CALENDAR_UNITS]))]
