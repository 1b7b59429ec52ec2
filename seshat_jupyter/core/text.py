"""Small helpers for text that is shown to a person or sent to a model."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

# Tables and code split into more tokens than prose does, so this errs towards too many.
CHARS_PER_TOKEN = 3
TOKENS_PER_IMAGE = 1_500

# How the file name of the agent's code starts, by which its frames are known in a traceback.
STEP_FILE_PREFIX = "<agent step"

_SURROGATE = re.compile("[\ud800-\udfff]")
# A string or a word is kept whole or not at all, since half a secret is not recognised.
_PIECE = re.compile(r"""(?:"[^"]*"?|(?<!\w)[rbf]?'[^']*'?|[^\s("])+|.""")
_NAME_CHARACTERS = 48
_ANSI = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def estimate_tokens(text: str) -> int:
    return -(-len(text) // CHARS_PER_TOKEN)


def replace_surrogates(text: str) -> str:
    """Make text encodable: a lone surrogate breaks JSON encoders and notebook saves."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def strip_ansi(text: str) -> str:
    return _ANSI.sub("", text)


def shorten(text: str, limit: int) -> str:
    """Return one line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit and len(text) <= limit * 8 else line[: limit - 1] + "…"


def first_line(source: str) -> str:
    """Return the start of a cell. A cell magic says little, so the next line comes with it."""
    lines = filter(None, map(str.strip, source.lstrip()[:2_000].splitlines()))
    line = next(lines, "")
    if line.startswith("%%"):
        line = f"{line} {next(lines, '')}".strip()
    if len(line) <= _NAME_CHARACTERS:
        return line
    ends = (piece.end() for piece in _PIECE.finditer(line))
    return line[: max((end for end in ends if end < _NAME_CHARACTERS), default=0)].rstrip() + "…"


def cell_name(number: int | None, source: str) -> str:
    """Name a cell for a person, as in `cell 3 (total = df.price.sum())`. `number` counts from 1."""
    name, line = "the cell" if number is None else f"cell {number}", first_line(source)
    return f"{name} ({line})" if line else name


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def omission(characters: int) -> str:
    return f"\n[… {characters:,} characters left out …]\n"


def clip(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much is missing."""
    if len(text) <= limit:
        return text
    head = limit * 2 // 3
    return text[:head] + omission(len(text) - limit) + text[len(text) - (limit - head) :]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Collection[str], most: int = 8) -> str:
    shown = ", ".join(islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, with the nearest valid names."""
    import difflib

    names = list(valid)
    message = f"Unknown {kind} {shorten(name, 80)!r}."
    if near := difflib.get_close_matches(name[:80], names, n=3, cutoff=0.6):
        message += f" Did you mean {' or '.join(near)}?"
    if 0 < len(names) <= 12:
        message += f" Choose from: {', '.join(names)}."
    return message


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95 or unit == "GB":
            break
        size /= 1000
    return f"{size:,.0f} B" if unit == "B" else f"{size:,.1f} {unit}"
