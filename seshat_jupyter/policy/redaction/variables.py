"""Finding the secrets in a namespace without running any of the person's code.

Even `isinstance` runs a proxy's `__class__`, so everything here starts from `type`.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from seshat_jupyter.policy.redaction.names import (
    MAX_NAME,
    Secrecy,
    compiled,
    is_secret_value,
    secrecy,
)
from seshat_jupyter.policy.redaction.shapes import find_url_passwords

MAX_SECRET = 16_000
_DEPTH = 2
_MAX_ITEMS = 200
_MAX_ITEMS_PER_LEVEL = 10_000
_WITHOUT_FIELDS = (int, float, list, set, type(None), type, ModuleType, FunctionType)

Fields = list[tuple[Any, Any]]


def find_secrets(variables: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """Yield the names and values of secrets, down to two levels inside dicts and objects."""
    level: list[tuple[str, Fields]] = [("", list(variables.items()))]
    for depth in range(_DEPTH + 1):
        holders = []
        for owner, fields in level:
            for name, value in fields:
                if type(name) is not str or len(name) > MAX_NAME:
                    continue
                if issubclass(type(value), (str, bytes)):
                    yield from _secrets_in(owner, name, value)
                elif depth < _DEPTH and not issubclass(type(value), _WITHOUT_FIELDS):
                    holders.append((name, value))
        level = list(_opened(holders))


def _secrets_in(owner: str, name: str, value: Any) -> Iterator[tuple[str, str]]:
    if issubclass(type(value), str):
        text = str.__getitem__(value, slice(MAX_SECRET))
    else:
        text = bytes.__getitem__(value, slice(MAX_SECRET)).decode("latin-1")
        with suppress(UnicodeError):
            text = text.encode("latin-1").decode()
    # In `secrets = {"openai": ...}`, only the holder's name tells.
    if level := secrecy(name) or min(secrecy(owner), Secrecy.POSSIBLE):
        secret = compiled(r"^(?:Bearer|Basic|Token) ").sub("", text.strip())
        if is_secret_value(level, secret):
            yield name, secret
    if "://" in text[:40]:
        for span in find_url_passwords(text):
            yield "password", text[span.start : span.end]


def _opened(holders: list[tuple[str, Any]]) -> Iterator[tuple[str, Fields]]:
    """Open the smallest holders first, so that data cannot crowd out settings."""
    room = _MAX_ITEMS_PER_LEVEL
    layouts: dict[int, dict[str, Any]] = {}
    for name, value in sorted(holders, key=lambda holder: _size(holder[1])):
        if room <= 0:
            return
        fields = list(islice(_fields(value, layouts), _MAX_ITEMS))
        room -= len(fields) + 1
        yield name, fields


def _size(value: Any) -> int:
    return dict.__len__(value) if issubclass(type(value), dict) else 10


def _fields(value: Any, layouts: dict[int, dict[str, Any]]) -> Iterable[tuple[Any, Any]]:
    cls = type(value)
    if issubclass(cls, dict):
        return dict.items(value)
    if id(cls) not in layouts:
        layouts[id(cls)] = _layout(cls)
    fields: Fields = []
    for name, member in layouts[id(cls)].items():
        with suppress(AttributeError, TypeError):
            if name == "_fields":
                fields += zip(member, tuple.__iter__(value), strict=False)
            elif name == "__dict__":
                fields += islice(dict.items(member.__get__(value)), _MAX_ITEMS)
            else:
                fields.append((name, member.__get__(value)))
    return fields


def _layout(cls: type) -> dict[str, Any]:
    """Return the built-in descriptors through which a class's instances store their fields."""
    layout = {}
    for base in type.__dict__["__mro__"].__get__(cls)[-2::-1]:
        members = type.__dict__["__dict__"].__get__(base)
        if "__class__" in members:
            return {}  # A proxy written in C forwards even `__dict__`.
        storage = type(members.get("__dict__"))
        if storage is GetSetDescriptorType or storage is MemberDescriptorType:
            layout["__dict__"] = members["__dict__"]
        if type(members.get("_fields")) is tuple:
            layout["_fields"] = members["_fields"]
        if "__slots__" in members:
            layout |= {n: m for n, m in members.items() if type(m) is MemberDescriptorType}
    return layout
