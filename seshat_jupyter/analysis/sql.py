"""Tells whether a statement that is about to run only reads. Whatever is not sure to, writes."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

Use = Literal["reads", "temporary", "writes"]

_QUOTED = r"""--[^\n]*|/\*(?!!).*?\*/|\$(\w*)\$.*?\$\1\$|"[^"]*"|`[^`]*`|"""
# Dialects differ on whether a backslash escapes a quote, so a statement is read both ways.
_HIDDEN = [re.compile(_QUOTED + text, re.DOTALL) for text in (r"'[^']*'", r"'(?:\\.|[^'\\])*'")]
_QUERY = frozenset((
    "select", "with", "values", "table", "from", "explain", "summarize", "pivot", "unpivot",
    "declare",
))  # fmt: skip
_HARMLESS = frozenset((
    "show", "describe", "desc", "fetch", "move", "close", "use", "reset", "begin", "start",
    "commit", "end", "rollback", "abort", "savepoint", "release", "deallocate", "discard", "listen",
    "unlisten", "load", "install", "attach", "detach", "cache", "uncache",
))  # fmt: skip
_WRITE_WORDS = re.compile(
    r"\b(?:(?<!for )(?<!key )update|insert|delete|merge|into|drop|create|alter|truncate)\b(?! ?\()"
    r"|\b(?:nextval|setval|lo_(?:unlink|import|export|create|put)|dblink_exec|pg_terminate_backend"
    r"|pg_cancel_backend|postgres_execute|mysql_execute) ?\("
)
_TEMPORARY = re.compile(r"create (?:or replace )?(?:global |local )?temp(?:orary)? ")
_STORED_PRAGMA = re.compile(
    r"pragma (?:\w+\.)?(?:(?:user_version|application_id|schema_version|writable_schema) ?[=(]"
    r"|incremental_vacuum|create_|drop_|import_)"
)
_COPY_OUT = re.compile(r"(?is)^\s*copy\s.*\bto\s+(?:'([^']*)'|stdout\b)[^;]*;?\s*$")
_VALUES = re.compile(r"'[^']*'|\b\d[\d.]*")


def use_of(statement: str) -> Use:
    uses = {_use(part) for part in _parts(statement)}
    return "writes" if "writes" in uses else "temporary" if "temporary" in uses else "reads"


def is_several(statement: str) -> bool:
    return ";" in _HIDDEN[0].sub(" ", statement).strip().rstrip(";")


def shape(statement: str) -> str:
    """The same for each pass of a loop that only fills in other values."""
    return _VALUES.sub("?", statement[:2_000])


def copied_to(statement: str) -> str | None:
    """For a `COPY … TO` that only reads, return its file, or "" if it has none."""
    found = _COPY_OUT.match(statement)
    if not found or is_several(statement) or any(map(_WRITE_WORDS.search, _parts(statement))):
        return None
    return found[1] or ""


def _parts(statement: str) -> Iterator[str]:
    for hidden in _HIDDEN[: 1 + ("\\" in statement)]:
        for part in hidden.sub(" ? ", statement).lower().split(";"):
            if words := " ".join(part.split()).lstrip("(? "):
                yield words


def _use(words: str) -> Use:
    first = re.split(r"\W", words, maxsplit=1)[0]
    if first in _QUERY:
        return "writes" if _WRITE_WORDS.search(words) else "reads"
    if first == "pragma":
        return "writes" if _STORED_PRAGMA.match(words) else "reads"
    if first == "set":
        return "writes" if re.match(r"set (@@)?(global|persist|password)", words) else "reads"
    if _TEMPORARY.match(words):
        return "writes" if _WRITE_WORDS.search(words, len("create")) else "temporary"
    return "reads" if first in _HARMLESS and not words.startswith("load data") else "writes"


def only_queries(texts: Sequence[str]) -> bool:
    """Whether some code's strings have a query among them, and nothing that may write."""
    parts = [part for text in texts for part in _parts(text)]
    has_query = any(part.startswith(("select ", "with ", "show ", "describe ")) for part in parts)
    commands = ("call ", "exec", "grant ", "copy ", "put ", "replace ")
    return has_query and not any(_WRITE_WORDS.search(p) or p.startswith(commands) for p in parts)
