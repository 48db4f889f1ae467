"""Every kind of thing that this release can store, found by looking at the code."""

import inspect
import pkgutil
from importlib import import_module
from typing import get_args, get_origin

from chalicelib.domain.actions.base import ACTIONS
from chalicelib.domain.requests.request import Request
from chalicelib.domain.requests.senders import Sender
from chalicelib.domain.requests.status import Status
from chalicelib.gate import core
from chalicelib.gate.core.outbox_records import Content, OutboxItem
from chalicelib.gate.core.records import Ref


def record_types():
    """By name: whatever a constant or a function in `gate.core` is a reference to."""
    found = set()
    for module in pkgutil.iter_modules(core.__path__, f"{core.__name__}."):
        for value in vars(import_module(module.name)).values():
            returned = value.__annotations__.get("return") if inspect.isfunction(value) else None
            if isinstance(value, Ref):
                found.add(value.kind)
            elif get_origin(returned) is Ref:
                found.update(filter(inspect.isclass, get_args(returned)))
    return {kind.__name__: kind for kind in found}


def every_kind():
    senders = get_args(get_args(Sender)[0])
    return {
        *record_types().values(),
        *get_args(Content),
        *ACTIONS.values(),
        *senders,
        *Status,
    }


def kinds_in(record):
    match record:
        case Request():
            return {Request, type(record.action), type(record.sender), record.status}
        case OutboxItem():
            return {OutboxItem, type(record.content)}
    return {type(record)}
