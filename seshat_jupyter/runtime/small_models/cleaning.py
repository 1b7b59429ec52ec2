"""Finds the pandas code that reads a text column as what it holds. A small model copies it."""

import re
from collections.abc import Sequence

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?"
_PLAIN = re.compile(rf"\s*-?{_DIGITS}(?:[eE][-+]?\d+)?\s*")
# A currency or a bracket before, and a unit or a remark after. "(12)" may mean minus twelve.
_DRESSED = re.compile(rf"\s*([$€£]?)\[?-?{_DIGITS}\]?\s*([^\W\d]*%?)\s*(?:\([^()]*\))?\s*")
_DURATION = re.compile(r"(?:\d+ ?(?:d|h|min|m|s)\b ?)+")
_PADDING = " \"'"


def advice(column: str, values: Sequence[str]) -> str:
    """Say how to use `column`, which is code. A way that would misread a value is not offered."""
    if code := _as_numbers(column, values):
        return f"For numbers use {code}"
    if all(map(_DURATION.fullmatch, values)) and any("h" in value for value in values):
        return f"For minutes use pd.to_timedelta({column}).dt.total_seconds() / 60"
    if separator := _separator(values):
        return f"For lists use {column}.str.split({separator!r})"
    if sum(value != value.strip(_PADDING) for value in values) * 2 > len(values):
        ends = {end for value in values for end in (value[:1], value[-1:])}
        edges = "".join(mark for mark in _PADDING if mark in ends)
        return f"To compare it use {column}.str.strip({edges!r})"
    return ""


def _as_numbers(column: str, values: Sequence[str]) -> str:
    """Values with no digit, such as "unknown", count as missing."""
    numbers = [value for value in values if re.search(r"\d", value)]
    if len(numbers) * 2 <= len(values):
        return ""
    if not all(map(_PLAIN.fullmatch, numbers)):
        units = {found and found.groups() for found in map(_DRESSED.fullmatch, numbers)}
        if None in units or len(units) > 1:
            return ""
        ending = r".str.extract(r'(-?\d[\d.]*)')[0]"
    else:
        ending = ""
    commas = ".str.replace(',', '')" if any("," in value for value in numbers) else ""
    markers = ", errors='coerce'" if len(numbers) < len(values) and not ending else ""
    return f"pd.to_numeric({column}{commas}{ending}{markers})"


def _separator(values: Sequence[str]) -> str:
    """In a column of lists, most items also occur alone. The parts of an address do not."""
    whole = set(values)
    for separator in (", ", ",", "; ", ";", "|"):
        items = [item for value in values if separator in value for item in value.split(separator)]
        decimal_commas = separator == "," and all(map(str.isdigit, items))
        if sum(item in whole for item in items) * 2 > len(items) and not decimal_commas:
            return separator
    return ""
