"""Finding the secrets in a namespace, at any depth, for a bounded amount of work."""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from seshat_jupyter.policy.redaction.assignments import find_assignments
from seshat_jupyter.policy.redaction.calls import find_by_place
from seshat_jupyter.policy.redaction.columns import (
    Column,
    record_columns,
    secret_columns,
    settings_in,
)
from seshat_jupyter.policy.redaction.fields import MAX_ITEMS, Fields, Reader, reader_of
from seshat_jupyter.policy.redaction.names import (
    Secrecy,
    compiled,
    has_hint,
    is_about,
    is_secret,
    is_secret_value,
    looks_like_password,
    looks_made_up,
    secrecy,
)
from seshat_jupyter.policy.redaction.shapes import find_url_passwords

MAX_SECRET = 16_000
# Work is counted in items read. Opening anything costs a few, and a table many.
_WORK = 20_000
_OPENING = 8
_TABLE = 100
_FEW = 20
_USERS = frozenset({"user", "username", "login", "uid"})

# A holder, its name, and how secret the names on the way to it say that its items are.
_Holder = tuple[Any, Reader, str, Secrecy]


class Search:
    """The names and values of the secrets in some variables, and their secret columns.

    The variable that has cost least goes on first, so that data cannot crowd out settings.
    """

    def __init__(self, variables: Mapping[str, object]) -> None:
        self.secrets: list[tuple[str, str]] = []
        self.columns: list[Column] = []
        self._readers: dict[int, Reader | None] = {}
        self._seen = {(id(variables), Secrecy.NONE)}
        holders = self._read(list(variables.items()), "", Secrecy.NONE)
        turns = [(_cost(holder), n, deque([holder])) for n, holder in enumerate(holders)]
        heapq.heapify(turns)
        work = _WORK
        while turns and work > 0:
            spent, order, waiting = heapq.heappop(turns)
            work -= _cost(holder := waiting.popleft())
            waiting += self._open(*holder)
            if waiting:
                heapq.heappush(turns, (spent + _cost(waiting[0]), order, waiting))

    def _open(self, value: Any, reader: Reader, name: str, level: Secrecy) -> list[_Holder]:
        if reader.table:
            with suppress(Exception):  # It may be half built, or changing on another thread.
                self.columns += secret_columns(value, *reader.table, name)
                for pair in settings_in(value, *reader.table):
                    self._pair(*pair)
            return []
        fields = reader.fields(value) if reader.fields else []
        is_sequence = bool(fields) and fields[0][0] is None
        if level is Secrecy.FAINT and (is_sequence or len(fields) > _FEW):
            level = Secrecy.NONE  # They are ids.
        if type(value) is list and len(fields) > _FEW and type(fields[0][1]) is dict:
            self.columns += record_columns(value)
            fields = fields[: 10 * _FEW]
        if is_sequence and len(fields) == 2:
            first, second = (item for _, item in fields)
            self._pair(first, second)
            is_login = level is Secrecy.LIKELY or name.lower().endswith("login")
            if is_login and type(first) is type(second) is str and not name.endswith("secrets"):
                self._text(name, Secrecy.CERTAIN, second)
                return []
        elif type(value) is dict and len(fields) <= _FEW:
            self._siblings({k.lower(): item for k, item in fields if type(k) is str})
        return self._read(fields, name, level)

    def _pair(self, name: object, value: object) -> None:
        if type(name) is str and type(value) is str and (level := secrecy(name)) > Secrecy.FAINT:
            self._text(name, min(level, Secrecy.LIKELY), value)

    def _siblings(self, fields: dict[str, Any]) -> None:
        if "value" in fields:
            self._pair(fields.get("name", fields.get("key")), fields["value"])
        if type(fields.get("pass")) is str and not _USERS.isdisjoint(fields):
            self._text("pass", Secrecy.CERTAIN, fields["pass"])

    def _read(self, fields: Fields, owner: str, around: Secrecy) -> list[_Holder]:
        holders, readers = [], self._readers
        for key, value in fields:
            cls = type(value)
            if cls is float or (cls is int and key is None):
                continue
            name, level = owner, around
            if type(key) is str:
                name, level = key, _level(key, value, owner, around)
            if issubclass(cls, (str, bytes, bytearray)):
                self._text(name, level, value if cls is str else _decoded(value))
            elif cls is int:
                if level is Secrecy.CERTAIN and 10**5 <= value < 10**40:
                    self.secrets.append((name, str(value)))
            elif (id(value), level) not in self._seen:  # Another name for it may tell more.
                if id(cls) not in readers:
                    readers[id(cls)] = reader_of(cls)
                if reader := readers[id(cls)]:
                    self._seen.add((id(value), level))
                    is_record = key is None and len(fields) > 1 and cls is dict
                    holders.append((value, reader, f"{name}[]" if is_record else name, level))
        return holders

    def _text(self, name: str, level: Secrecy, text: str) -> None:
        if level:
            secret = compiled(r"^(?:Bearer|Basic|Token) ").sub("", text[:MAX_SECRET].strip())
            is_own = level is secrecy(name)
            if is_secret(name, secret) if is_own else is_secret_value(level, secret):
                self.secrets.append((name, secret))
        if len(text) <= MAX_SECRET and ("=" in text or ":" in text):
            self.secrets += _inside(text)


def _level(name: str, value: Any, owner: str, around: Secrecy) -> Secrecy:
    level, text = secrecy(name), value[:200] if type(value) is str else ""
    if name == "PWD" and not compiled(r"/|\w:").match(text):
        return Secrecy.CERTAIN
    # In `secrets = {"openai": ...}`, only the holder's name tells.
    if around and (not is_about(name) or looks_made_up(text)):
        return max(level, min(around, Secrecy.LIKELY))
    is_records_id = level is Secrecy.FAINT and owner.endswith("[]")
    return Secrecy.NONE if is_records_id else level


def _cost(holder: _Holder) -> int:
    value, reader, _, _ = holder
    return _TABLE if reader.table else _OPENING + min(reader.size(value), MAX_ITEMS)


def _decoded(value: Any) -> str:
    if issubclass(type(value), str):
        return str.__getitem__(value, slice(MAX_SECRET))
    base: Any = bytes if issubclass(type(value), bytes) else bytearray
    text: str = base.__getitem__(value, slice(MAX_SECRET)).decode("latin-1")
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return text


@lru_cache(maxsize=2 * MAX_ITEMS)
def _inside(text: str) -> tuple[tuple[str, str], ...]:
    """Return the secrets within a connection string, or within settings that are still text."""
    return tuple(_parts(text))


def _parts(text: str) -> Iterator[tuple[str, str]]:
    for start, end, name in find_url_passwords(text):
        yield from ((name, form) for form in (text[start:end], unquote(text[start:end])))
    if has_hint(text) or "jdbc:" in text:
        for start, end, name in (*find_assignments(text, ()), *find_by_place(text)):
            # A guess about text is spread to other texts only if the value bears it out.
            if looks_like_password(text[start:end].replace(" ", "")):
                yield name, text[start:end]
