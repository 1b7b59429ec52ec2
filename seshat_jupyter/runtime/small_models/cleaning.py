"""Finds the pandas code that reads a text column as what it holds."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

# A float keeps 15 digits, so a longer whole number is a code.
_DIGITS = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}|[1-9][0-9]{0,14}|0)(?:\.[0-9]+)?"
_PLAIN = re.compile(rf"\s*-?{_DIGITS}(?:[eE][-+]?\d+)?\s*")
# A currency or a bracket before, and a unit or a remark after. "(12)" may mean minus twelve.
_DRESSED = re.compile(rf"\s*([$€£]?)\[?-?{_DIGITS}\]?\s*([^\W\d]*%?)\s*(\([^()]*\))?\s*")
_DURATION = re.compile(r"(?:\d+ ?(?:d|h|min|m|s)\b ?)+")
_GAP = re.compile(r"(?i)[-\u2013\u2014?.\s]*|\s*(?:n/?a|nan|null|none|unknown|missing)\s*")
_PADDING = " \"'"


class Reading(NamedTuple):
    """`mark` is the unit of numbers, the padding of text, or the separator of lists.

    It is `lossless` if it can stand in for the column. Any other is only advice.
    """

    kind: Literal["numbers", "minutes", "padded", "lists"]
    code: str
    mark: str = ""
    lossless: bool = True

    def __str__(self) -> str:
        aims = {"padded": "To compare it", "lists": "For the items"}
        return f"{aims.get(self.kind, f'For {self.kind}')} use {self.code}"


def reading_of(column: str, values: Sequence[str]) -> Reading | None:
    """Say how to use `column`, which is code. A way that would misread a value is not offered."""
    if numbers := _as_numbers(column, values):
        return numbers
    if all(map(_DURATION.fullmatch, values)) and any("h" in value for value in values):
        return Reading("minutes", f"pd.to_timedelta({column}).dt.total_seconds() / 60", "minutes")
    if separator := _separator(values):
        items = f"{column}.str.split({separator!r}).explode()"
        return Reading("lists", items, separator, lossless=False)
    if sum(value != value.strip(_PADDING) for value in values) * 2 > len(values):
        ends = {end for value in values for end in (value[:1], value[-1:])}
        edges = "".join(mark for mark in _PADDING if mark in ends)
        return Reading("padded", f"{column}.str.strip({edges!r})", edges)
    return None


def _as_numbers(column: str, values: Sequence[str]) -> Reading | None:
    """Values with no digit become missing, which loses one such as "free" or "ten"."""
    numbers = [value for value in values if re.search(r"\d", value)]
    words = [value for value in values if not (re.search(r"\d", value) or _GAP.fullmatch(value))]
    if len(numbers) <= len(words):
        return None
    ending = unit = ""
    if not all(map(_PLAIN.fullmatch, numbers)):
        units = set(map(_unit, numbers))
        if None in units or len(units) > 1:
            return None
        ending, unit = r".str.extract(r'(-?\d[\d.]*)')[0]", units.pop() or ""
    commas = ".str.replace(',', '')" if any("," in value for value in numbers) else ""
    markers = ", errors='coerce'" if len(numbers) < len(values) and not ending else ""
    code = f"pd.to_numeric({column}{commas}{ending}{markers})"
    return Reading("numbers", code, unit, lossless=not words)


def _unit(value: str) -> str | None:
    """Letters in a remark count, as in "1.5 (km)"."""
    found = _DRESSED.fullmatch(value)
    return found and "".join([found[1], found[2], *re.findall(r"[^\W\d]+|%", found[3] or "")])


def _separator(values: Sequence[str]) -> str:
    """In a column of lists, most items also occur alone. The parts of an address do not."""
    whole = set(values)
    for separator in (", ", ",", "; ", ";", "|"):
        items = [item for value in values if separator in value for item in value.split(separator)]
        decimal_commas = separator == "," and all(map(str.isdigit, items))
        if sum(item in whole for item in items) * 2 > len(items) and not decimal_commas:
            return separator
    return ""
