"""Adds to an error what a small model needs to mend its code, as it never looks for itself."""

import ast
import difflib
import re
from collections.abc import Iterator, Mapping
from functools import partial

from seshat_jupyter.analysis.syntax import parse_or_none
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.runtime.small_models.text_columns import text_columns, unlike
from seshat_jupyter.system.attempts import attempt

_BAD_KEY = re.compile(r"(?m)^(?:KeyError|ColumnNotFoundError)\b.*")
_BAD_CAST = re.compile(
    r"(?m)^(?:ValueError|TypeError|AttributeError|InvalidOperationError|ArrowInvalid)\b"
)
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_MOST_HINTS = 3
_MOST_LABELS = 2_000
_NOTHING = re.compile(r"(?mi)Series\(\[\]|^Empty DataFrame|(?:^|: )(?:nan|<NA>|NaT)%?$")


def empty_output(output: str) -> str:
    if not _NOTHING.search(output):
        return ""
    return "It printed an empty or missing value. Check its filters, and use only those asked for."


def hints(
    error: str, code: str, variables: Mapping[str, object], disclosure: Disclosure
) -> list[str]:
    """Under schema privacy there are none, as the error itself is withheld."""
    nodes = list(ast.walk(parse_or_none(code) or ast.Pass()))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    frames = {n: v for n, v in variables.items() if n in names and kind_of(v) == "frame"}
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    if not disclosure.values:
        return []
    if missed := _BAD_KEY.search(error):
        return list(_nearest_columns(frames, texts, missed[0]))[:_MOST_HINTS]
    if _BAD_CAST.search(error):
        used = {*texts, *(node.attr for node in nodes if isinstance(node, ast.Attribute))}
        return list(_offending_values(frames, used, disclosure))[:_MOST_HINTS]
    return []


def _nearest_columns(frames: Mapping[str, object], texts: list[str], error: str) -> Iterator[str]:
    """An error names the first wrong key. The code's other near misses would fail next."""
    found = (attempt(partial(_labels, frame), []) for frame in frames.values())
    labels = [label for some in found for label in some]
    by_gist = {_gist(label): label for label in labels}
    for text in dict.fromkeys(texts):
        if text in labels or not _gist(text):
            continue
        if _gist(text) in by_gist:
            near = [_gist(text)]
        elif re.search(rf"""['" ]{re.escape(text)}['"]""", error):
            near = difflib.get_close_matches(_gist(text), by_gist, cutoff=0.3)
        else:
            continue
        if near := [repr(by_gist[gist]) for gist in near if repr(by_gist[gist]) not in error]:
            yield f"There is no column {text!r}. Nearest: {', '.join(near)}."


def _labels(frame: object) -> list[str]:
    labels = table_of(frame).labels[:_MOST_LABELS]
    return [label for label in labels if type(label) is str and len(label) <= 80]


def _gist(label: str) -> str:
    return re.sub(r"[\W_]", "", label[:80].casefold())


def _offending_values(
    frames: Mapping[str, object], used: set[str], disclosure: Disclosure
) -> Iterator[str]:
    for column in text_columns(frames, disclosure):
        with_digits = sum(bool(re.search(r"\d", value)) for value in column.values)
        if column.label in used and with_digits * 2 > len(column.values):
            odd = unlike(value for value in column.values if not _NUMBER.fullmatch(value))
            such = f" These are not plain numbers: {', '.join(map(repr, odd))}." if odd else ""
            yield f"{column} is text.{such} {column.reading or ''}".rstrip()
