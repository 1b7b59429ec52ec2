"""Recognises the spellings of a date, and every order of day and month that it allows."""

import re
from datetime import date, datetime

ISO = "ISO8601"
ORDERS = ("dmy", "mdy", "ymd")
# "May" is both a month's name and its abbreviation.
MAY = "%?"
# pandas 2 holds no dates beyond these years.
YEARS = range(1678, 2262)

_MONTHS = "January February March April May June July August September October November December"
_NAMES = {
    spelling.lower(): (number, MAY if name == "May" else code)
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling, code in ((name[:3], "%b"), (name, "%B"))
}
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(Z|[-+]\d\d(?::?\d\d)?)?)?", re.ASCII
)
_DATE = re.compile(
    r"(\d{1,4}|[A-Za-z]{3,9})(\. |[-/. ])(\d{1,2}|[A-Za-z]{3,9})(\. |, |[-/. ])(\d{1,4})"
    r"(?:(, |[T ])(\d{1,2}):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?( ?[AaPp][Mm])?"
    r"( ?(?:Z|UTC|[-+](?:0\d|1[0-4]):?[0-5]\d))?)?",
    re.ASCII,
)


def parse_date(text: str) -> dict[str, str] | None:
    """Return the format for each order that gives a real date: none for 30 February."""
    if match := _ISO.fullmatch(text):
        try:
            valid = datetime.fromisoformat(text).year in YEARS
        except ValueError:
            valid = False
        return dict.fromkeys(ORDERS, f"{ISO}%z" if match[1] else ISO) if valid else {}
    if not (match := _DATE.fullmatch(text)):
        return None
    first, left, second, right, third = match.group(1, 2, 3, 4, 5)
    named = first.isalpha() or second.isalpha()
    if not (_NAMES.keys() & {first.lower(), second.lower()} if named else _is_numeric_date(match)):
        return None
    if (time := _time_format(match)) is None:
        return {}
    formats = {}
    for order in ORDERS:
        if codes := _codes(dict(zip(order, (first, second, third), strict=True)), order):
            formats[order] = f"{codes[0]}{left}{codes[1]}{right}{codes[2]}{time}"
    if formats and (named or len(first) == 4):
        return dict.fromkeys(ORDERS, next(iter(formats.values())))
    return formats


def _is_numeric_date(match: re.Match[str]) -> bool:
    first, left, second, right, third = match.group(1, 2, 3, 4, 5)
    if left != right or left == " ":
        return False
    # 1.2.10 is a version, and 1-2-10 a score.
    short = len(third) == 2 and (left == "/" or len(first) == len(second) == 2)
    return 4 in (len(first), len(third)) or short


def _codes(parts: dict[str, str], order: str) -> list[str] | None:
    year, month, day = parts["y"], parts["m"], parts["d"]
    if not (year.isdigit() and day.isdigit()) or len(year) not in (2, 4) or len(day) > 2:
        return None
    if month.isdigit():
        number, code = int(month) if len(month) < 3 else 0, "%m"
    else:
        number, code = _NAMES.get(month.lower(), (0, ""))
    try:
        if date(int(year) + (2000 if len(year) == 2 else 0), number, int(day)).year not in YEARS:
            return None
    except ValueError:
        return None
    codes = {"y": "%Y" if len(year) == 4 else "%y", "m": code, "d": "%d"}
    return [codes[part] for part in order]


def _time_format(match: re.Match[str]) -> str | None:
    gap, hour, seconds, fraction, half, zone = match.group(6, 7, 8, 9, 10, 11)
    if not hour:
        return ""
    if int(hour) not in (range(1, 13) if half else range(24)):
        return None
    time = f"{gap}{'%I' if half else '%H'}:%M{':%S' if seconds else ''}{'.%f' if fraction else ''}"
    for text, code in ((half, "%p"), (zone, "%Z" if zone and "UTC" in zone else "%z")):
        if text:
            time += f" {code}" if text[0] == " " else code
    return time


def settled_formats(formats: set[str]) -> list[str]:
    """Return the formats that a column needs, with May spelled as its other months are."""
    result = {spelling for spelling in formats if MAY not in spelling}
    for spelling in formats - result:
        if spelling.replace(MAY, "%B") not in result:
            result.add(spelling.replace(MAY, "%b"))
    return sorted(result)
