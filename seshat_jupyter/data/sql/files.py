"""The files and addresses that a DuckDB query reads, so that the rules for those can bind it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.duck import FILE_READERS
from seshat_jupyter.data.sql.statements import Statement, is_quoted

_BEFORE_A_TABLE = (
    "from",
    "join",
    "describe",
    "summarize",
    "pivot",
    "unpivot",
    "table",
    "desc",
    "show",
)
_ENDS_FROM = ("select", "where", "group by", "order by", "having", "limit", "qualify")
_LOOKS_LIKE_A_FILE = re.compile(
    r".*\.(csv|tsv|parquet|(nd)?jsonl?|xlsx|txt|db|duckdb)(\.\w+)?(\?.*)?", re.I | re.S
)


def sources_of(query: Statement) -> list[str]:
    return list(dict.fromkeys(text for text, _, _ in _sources(query)))


def with_sources(query: Statement, locate: Callable[[str], str]) -> Statement:
    text = query.text
    for old, start, end in reversed(list(_sources(query))):
        if (new := locate(old)) != old:
            text = text[:start] + "'" + new.replace("'", "''") + "'" + text[end + 1 :]
    return Statement(text, query.dialect)


def _sources(query: Statement) -> Iterator[tuple[str, int, int]]:
    """Yield each with the place of its token."""
    tokens, words = query.tokens, [*query.words, "", ""]
    in_from = [False]  # For each open bracket.
    for n, token in enumerate(tokens):
        word, before = words[n], words[n - 1]
        is_table = before in _BEFORE_A_TABLE or (before in (",", "(") and in_from[-1])
        if FILE_READERS.fullmatch(token.text.lower()) and words[n + 1] == "(":
            yield from _arguments(tokens, words, n + 2)
        elif is_table:
            last = n
            while word != "?" and words[last + 1] == "." and last + 2 < len(tokens):
                last += 2
            name = "".join(each.text for each in tokens[n : last + 1])
            if _LOOKS_LIKE_A_FILE.fullmatch(name):
                yield name, token.start, tokens[last].end
        if word == "(":
            in_from.append(is_table)
        elif word == ")" and len(in_from) > 1:
            in_from.pop()
        elif word in (*_BEFORE_A_TABLE, *_ENDS_FROM):
            in_from[-1] = word in _BEFORE_A_TABLE


def _arguments(tokens: list[Any], words: list[str], at: int) -> Iterator[tuple[str, int, int]]:
    is_list = words[at] == "["
    at += is_list
    while words[at] == "?" and is_quoted(token := tokens[at]):
        yield token.text, token.start, token.end
        if words[at + 1] != "," or not is_list:
            at += 1 + (is_list and words[at + 1] == "]")
            if words[at] in (",", ")"):
                return
            break
        at += 2
    raise PlainError("Name each file in plain quotes, as in read_csv('data/sales.csv').")
