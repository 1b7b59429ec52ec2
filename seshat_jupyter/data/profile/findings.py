"""What a careful analyst would point out about a column."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from seshat_jupyter.data.brief import literal, number
from seshat_jupyter.data.profile.columns import NUMERIC, Column, quantiles

# A problem, and its extent in one column.
Finding = tuple[str, str]

_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]? ?-?(\d{1,3}([,. '\xa0\u202f]\d{3})+|\d+|(?=[.,]\d))([.,]\d+)?"
    r"([eE][-+]?\d+)?[ \xa0]?[%$€£¥]?\)?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(\d{4}|\d\d)"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_CODE = re.compile(r"0\d+")
_PLACEHOLDERS = frozenset({"", "-", "--", "?", "#n/a", "n/a", "na", "nan", "none", "null"})
_SENTINELS = (-99999, -9999, -999, -99)
_LONGEST_TEXT = 200
_MOST = 0.8
# In interquartile ranges. Far beyond a box plot's 1.5, so that ordinary skew passes.
_OUTLIER_DISTANCE = 20


def find_problems(column: Column, values: bool) -> Iterator[Finding]:
    """Yield a column's problems. Without `values` they give counts, and no examples."""
    if column.nulls:
        yield "missing values", f"{column.nulls:,}"
    if column.word == "object" and len(column.types) > 1:
        types = column.types.most_common(4)
        yield "mixed types", ", ".join(f"{cells:,} {name}" for name, cells in types)
    if not (counts := column.counts):
        return
    if len(counts) == 1 and column.present > 1 and not column.nulls and not column.nans:
        yield "constant", ""
    if column.word in NUMERIC and values:
        yield from _in_numbers(column, counts)
    elif column.word in ("text", "object", "category"):
        short = {t: n for t, n in counts.items() if type(t) is str and len(t) <= _LONGEST_TEXT}
        yield from _in_text(Counter(short), column, values)


def _in_numbers(column: Column, counts: Counter[float]) -> Iterator[Finding]:
    if column.nans:
        yield "NaN, which is not null here", f"{column.nans:,}"
    if infinite := counts[math.inf] + counts[-math.inf]:
        yield "infinite values", f"{infinite:,}"
    negative = [value for value in counts if -math.inf < value < 0]
    if len(negative) == 1 and negative[0] in _SENTINELS:
        yield "possible codes for missing", f"{number(negative[0])} ×{counts[negative[0]]:,}"
    elif column.present >= 10 and len(quartiles := quantiles(counts, 0.25, 0.75)) == 2:
        low, high = quartiles
        reach = (high - low) * _OUTLIER_DISTANCE
        far = [v for v in counts if not low - reach <= v <= high + reach and math.isfinite(v)]
        if reach and far:
            cells = sum(counts[value] for value in far)
            yield "extreme outliers", f"{cells:,}, e.g. {number(max(far, key=abs))}"


def _in_text(texts: Counter[str], column: Column, values: bool) -> Iterator[Finding]:
    def extent(found: list[str]) -> str:
        examples = f", e.g. {', '.join(literal(text, 24) for text in found[:2])}" if values else ""
        return f"{sum(texts[text] for text in found):,}{examples}"

    blank = [text for text in texts if text.strip().lower() in _PLACEHOLDERS]
    real = [text for text in texts if text.strip().lower() not in _PLACEHOLDERS]
    if blank and values:
        yield "text that may mean missing", extent(blank)
    if padded := [text for text in real if text != text.strip()]:
        yield "stray whitespace", extent(padded)
    spellings: dict[str, dict[str, str]] = {}
    for text in real:
        spellings.setdefault(text.strip().casefold(), {}).setdefault(text.strip(), text)
    if groups := [list(group) for group in spellings.values() if len(group) > 1]:
        example = f", e.g. {' / '.join(literal(t, 24) for t in groups[0][:3])}" if values else ""
        yield "values spelled in more than one case", f"{len(groups):,}{example}"

    filled = column.present - sum(texts[text] for text in blank)
    for problem, pattern in (("dates stored as text", _DATE), ("numbers stored as text", _NUMBER)):
        matching = {text for text in real if pattern.fullmatch(text.strip())}
        others = [text for text in real if text not in matching]
        misses = sum(texts[text] for text in others) + column.present - texts.total()
        if not matching or misses > max((1 - _MOST) * filled, min(1, filled - 2)):
            continue
        found = [text for text in real if text in matching]
        if any(map(_CODE.fullmatch, found)):
            problem = "digits with leading zeros, so probably codes to keep as text"
        # The spellings that a plain cast would trip over make the best examples.
        found.sort(key=lambda text: text.replace(".", "", 1).isdigit())
        yield problem, extent(found) + (f"; but not {extent(others)}" if others else "")
        return
