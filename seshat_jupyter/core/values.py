"""Parsers for the values of settings. Each takes what a file, a variable or an argument gives."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name

Parse = Callable[[object], object]

_NOTHING = ("none", "null", "off", "unlimited", "no cap", "no limit")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, \xa0\u202f'’]\d{3})+(?:\.\d+)?")
_QUOTED = r""""(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'"""


def one_of(kind: str, names: Iterable[str]) -> Parse:
    """Accept `on_request`, `onRequest` and `on-request` alike."""
    valid = {name.replace("_", ""): name for name in names}

    def parse(value: object) -> str:
        if (name := valid.get(re.sub("[_ -]", "", str(value).strip().lower()))) is None:
            raise ConfigError(unknown_name(kind, str(value), valid.values()))
        return name

    return parse


def means_nothing(value: object) -> bool:
    return str(value).strip().lower() in _NOTHING


def or_none(parse: Parse) -> Parse:
    return lambda value: None if means_nothing(value) else parse(value)


def split_outside(line: str, separator: str) -> list[str]:
    """Split at a pattern, but not inside quotation marks or brackets."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(rf"{_QUOTED}|([(\[{{])|([)\]}}])|({separator})", line):
        depth = max(0, depth + bool(found[1]) - bool(found[2]))
        if found[3] and not depth:
            parts.append(line[start : found.start()])
            start = found.end()
    return [*parts, line[start:]]


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ConfigError("It must be text, and not empty.")
    return value.strip()


def _number(value: object) -> float:
    """Read `10000`, `10,000` or `1e4`. What is no number gives NaN."""
    written = str(value).strip()
    if _GROUPED.fullmatch(written):
        written = re.sub(r"[^\d.]", "", written)
    elif re.fullmatch(r"\d+,\d+", written):
        raise ConfigError(f"The comma in {written} is unclear. Write decimals with a point.")
    try:
        return float(written)
    except ValueError:
        return math.nan


def _above_zero(number: float, value: object) -> float:
    if not 0 < number < math.inf:
        raise ConfigError(f"It must be a number above zero, not {value!r}.")
    return number


def positive(value: object) -> float:
    return _above_zero(_number(value), value)


def whole(value: object) -> int:
    """Also accept `50k`, `1.5M` and `10,000 tokens`."""
    written = re.sub(r"\s*tokens?$", "", str(value).strip().lower())
    if "$" in written:
        raise ConfigError(f"It is a count, and {value} is money. A cap in dollars ends in _cost.")
    if isinstance(value, str) and re.fullmatch(r"\d{1,3}\.000", written):
        raise ConfigError(f"The point in {written} is unclear. Write thousands with a comma.")
    digits, scale = written.rstrip("km"), {"k": 10**3, "m": 10**6}.get(written[-1:], 1)
    number = _number(digits) if len(written) - len(digits) < 2 else math.nan
    if not (number := round(_above_zero(number * scale, value), 6)).is_integer() or number < 1:
        raise ConfigError(f"It must be a whole number, not {value!r}.")
    return int(number)


def _in_dollars(value: object) -> float:
    return _number(re.sub(r"(?i)^(?:us)?\$|^usd|(?:\$|usd|dollars?)$", "", str(value).strip()))


def dollars(value: object) -> float:
    """Accept `5`, `$5` and `5 USD` alike."""
    if not 0 < (number := _in_dollars(value)) < math.inf:
        raise ConfigError(f"It must be a number above zero, in US dollars, not {value!r}.")
    return number


def dollars_or_free(value: object) -> float:
    if not 0 <= (number := _in_dollars(value)) < math.inf:
        raise ConfigError(f"A price is a number, zero or more, in US dollars, not {value!r}.")
    return number


def switch(value: object) -> bool:
    yes, no = ("true", "1", "on", "yes"), ("false", "0", "off", "no")
    if (word := str(value).strip().lower()) not in yes + no:
        raise ConfigError(f"It must be true or false, not {value!r}.")
    return word in yes


def size(value: object) -> int:
    written = re.fullmatch(r"(\d[\d,.]*) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not written or not math.isfinite(number := _number(written[1])):
        raise ConfigError(f'It must be a size such as "500 MB" or "4 GB", not {value!r}.')
    unit = (1024 if written[3] else 1000) ** " kmgt".index(written[2] or " ")
    return int(number * unit)


def texts(value: object) -> tuple[str, ...]:
    """Accept a list, or one text with commas between the items."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        raise ConfigError("It must be a list of texts.")
    return tuple(map(text, items))


def table(value: object) -> tuple[tuple[str, str], ...]:
    """Accept a table of texts, or `name=text` pairs with white space between them."""
    if isinstance(value, str) and all("=" in pair for pair in value.split()):
        value = dict(pair.split("=", 1) for pair in value.split())
    if not isinstance(value, Mapping):
        raise ConfigError("It must be a table of names and texts.")
    return tuple((text(name), text(item)) for name, item in value.items())


def commands_by_suffix(value: object) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if not isinstance(value, Mapping):
        raise ConfigError('It must be a table such as {".py" = "ruff format"}.')

    def words(command: object) -> tuple[str, ...]:
        try:
            return texts(shlex.split(text(command)) if isinstance(command, str) else command)
        except ValueError as error:
            raise ConfigError(f"The command {command!r} cannot be read: {error}.") from None

    return tuple((f".{text(end).lstrip('.').lower()}", words(c)) for end, c in value.items())
