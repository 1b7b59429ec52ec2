"""How numbers are written: separators, exponents, scale words and units, in several locales."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MINUS = "-−–"
SPACE = r"(?:[ \u00a0\u202f\u2009~]|\\[,;! ])"

YEARS = frozenset(range(1900, 2101))

_GROUP = r"(?:[ \u00a0\u202f\u2009'’]|\\,)"
_POINT = r"(?:[.,٫٬]|\{[.,]\})"
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺−", "0123456789-+-")
_LONGEST = 40
_GREATEST = 1e100  # So that no arithmetic overflows.

NUMERAL = re.compile(
    rf"(?P<digits>[1-9]\d{{0,2}}(?:{_GROUP}\d{{3}})+(?:{_POINT}\d+)?(?!{_POINT}?\d)"
    rf"|\d+(?:{_POINT}\d+)*|(?<![\w.)\]])\.\d+)"
    r"(?:[eE](?P<e>[-+−]?\d{1,3})(?!\d)"
    rf"|{SPACE}?(?:[×x*·]|\\times|\\cdot){SPACE}?10"
    r"(?P<power>\^\{[-+−]?\d{1,3}\}|\^[-+−]?\d{1,3}|[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}))?"
)

# The first is what Python prints.
_LAYOUTS = (
    re.compile(r"(\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d+))?"),
    re.compile(r"(\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?"),
)
_SCALES = {
    r"[kK]|(?i:thousand|tausend|tsd|mille|mila?|tys\w*|duizend|tus[ei]nd?|ribu|nghìn|тыс\w*)": 1e3,
    r"(?i:lakhs?)": 1e5,
    r"M|MM|mn|(?i:mill?[ijy]?[oó]e?n\w*|milh\w+|juta|triệu|mio|mln|млн|миллион\w*)": 1e6,
    r"(?i:crores?)": 1e7,
    r"B|(?i:bn|billions?|bilh\w+|mill?[ijy]ar\w*|tỷ|mil millones|mrd|mld|mds?|млрд)": 1e9,
    r"T|tn|(?i:trillions?|billionen|bill[oó]n(?:es)?)": 1e12,
}
_EASTERN = {"千": 1e3, "万": 1e4, "萬": 1e4, "만": 1e4, "亿": 1e8, "億": 1e8, "억": 1e8}
_LEAD = rf"{SPACE}?(?:\\(?:text|mathrm)\{{ ?)?"
_SCALE_WORDS = [(re.compile(rf"{_LEAD}(?:{words})\b"), size) for words, size in _SCALES.items()]
_SCALE_WORDS += [(re.compile(f" ?{sign}"), size) for sign, size in _EASTERN.items()]
PERCENT = re.compile(
    rf"{_LEAD}(?:\\?[%％٪]|(?i:percentage[ -]points?|per ?cent|pct|pp|prozent\w*|pour ?cent"
    r"|p[uo]ntos? p[eo]rcentua\w+|procent\w*"
    r"|por ci?ento|процент\w*)\b)"
)
_PER = r"(?:\S{1,12} ){0,2}\w{0,12}(?:\b(?:an?|per|each|p[ao]r|pro|al|im|am) |/)"
# How many of each unit that code may have worked in make one of these.
_UNITS = {
    r"kg|kilo(?:gram)?s?": (1e3, 2.20462),
    r"lbs?|pounds?": (453.592, 0.453592),
    r"tonnes?|tons?|[kMG]?t|[kMGT]Wh?|L|lit(?:er|re)s?": (1e3, 1e6),
    r"km|kilomet\w+": (1e3, 1e6, 0.621371),
    r"miles?|mi|mph": (1.609344, 1609.344),
    r"m|met(?:er|re)s?": (1e2, 1e3, 1e-3, 1e6, 3.28084),
    r"ft|feet": (0.3048, 12),
    r"inch(?:es)?|in(?=[).,])": (2.54, 25.4),
    r"cm": (10, 1e-2),
    r"ms|milliseconds?|mm|mg|g|grams?": (1e-3, 1e3),
    r"[µμu]s|microseconds?": (1e-6, 1e-3),
    r"s|secs?|seconds?": (1e3,),
    r"mins?|minut\w+": (60, 6e4, 1 / 60),
    r"h|hrs?|hours?|Stunden|heures?|horas?": (60, 3600, 1 / 24),
    r"days?|Tagen?|jours?|d[íi]as?": (24, 1440, 86400),
    r"weeks?|Wochen|semaines?|semanas?": (7,),
    r"months?|Monaten?|mois|meses": (30, 30.44, 1 / 12),
    r"years?|Jahren?|ans|años|anos": (12, 52, 365.25),
    r"[kKMGT]i?B|(?:kilo|mega|giga|tera)?bytes?": tuple(
        k**n for k in (1000, 1024) for n in (1, 2, 3, 4)
    ),
    r"n[A-Zgms]|nanoseconds?": (1e-9, 1e-6, 1e-3),
    r"[µμu][A-Zgml]": (1e-6, 1e-3),
    r"m[A-Zl]": (1e-3,),
    r"k[A-Z][a-z]?": (1e3,),
    r"bps?|basis points?": (1e-2, 1e-4),
    r"cents?|points?|pts|p[uo]ntos?|(?:per|in|out of) 100(?![,.]?\d)": (1e-2,),
    r"(?:per|in|out of) (?:1,?000(?![,.]?\d)|thousand)|per mille": (1e-3,),
    r"(?:per|in|out of) 100(?:,?000|k)": (1e-5,),
    r"km/h|kph": (1 / 3.6, 1 / 60, 1 / 3600),
    rf"{_PER}(?:second|sec|s)": (60, 1e-3),
    rf"{_PER}min(?:ut[eo])?": (60, 1 / 60),
    rf"{_PER}(?:hour|Stunde|heure|hora)": (24, 1 / 60, 1 / 3600),
    rf"{_PER}(?:day|Tag|jour|d[íi]a)": (7, 30, 365, 1 / 24),
    rf"{_PER}(?:week|Woche|semaine|semana)": (52, 1 / 7),
    rf"{_PER}(?:month|Monat|mois|m[eê]se?)": (12, 3, 1 / 30),
    rf"{_PER}(?:year|Jahr|an|a[ñn]o)": (1 / 12, 1 / 52, 1 / 365),
    rf"{_PER}decade": (0.1,),
    rf"{_PER}century": (0.01,),
}
_UNIT_WORDS = [(re.compile(rf"{_LEAD}(?:{words})\b"), sizes) for words, sizes in _UNITS.items()]


class Reading(NamedTuple):
    """`step` is the worth of the last digit that was written."""

    value: float
    step: float


def readings(numeral: re.Match[str]) -> list[Reading]:
    """What it may mean, without its sign. `1,234` has two meanings, and `1,2,3` none."""
    digits = numeral["digits"]
    if len(digits) > _LONGEST:
        return []
    power = int((numeral["e"] or numeral["power"] or "0").strip("^{}").translate(_RAISED))
    digits = re.sub(rf"{_GROUP}|[{{}}٬]", "", digits).replace("٫", ".")
    found = []
    for layout in _LAYOUTS:
        if parts := layout.fullmatch(digits):
            whole, fraction = re.sub("[.,]", "", parts[1]), parts[2] or ""
            place = power - len(fraction)
            found.append(Reading(float(f"{whole}{fraction}e{place}"), float(f"1e{place}")))
    return [each for each in dict.fromkeys(found) if each.step > 0 and max(each) < _GREATEST]


def parts_of(numeral: re.Match[str]) -> Iterator[re.Match[str]]:
    """Read it as several numbers, as in a row of a table or a list."""
    text, (start, end) = numeral.string, numeral.span("digits")
    if separator := next((mark for mark in " ," if mark in numeral["digits"]), None):
        for part in re.compile(f"[^{separator}]+").finditer(text, start, end):
            yield from NUMERAL.finditer(text, *part.span())


def scale_at(text: str, at: int) -> tuple[float, int]:
    """Return the worth of the scale word here, and where it ends."""
    found = [(word.end(), size) for words, size in _SCALE_WORDS if (word := words.match(text, at))]
    end, size = max(found, default=(at, 1.0))
    return size, end


def conversions_at(text: str, at: int) -> tuple[float, ...]:
    return tuple(size for words, sizes in _UNIT_WORDS if words.match(text, at) for size in sizes)


def is_negative(text: str, start: int) -> bool:
    """A dash that joins two things, as in `3-5` or `top-10`, is no minus."""
    return bool(_SIGN.search(text, max(0, start - 4), start))


_SIGN = re.compile(rf"(?<![A-Za-z\d%)\]{MINUS}])[{MINUS}](?:\\?[$€£¥₹])?\Z")

# Words that do the work of a minus sign.
DOWNWARD = re.compile(
    r"(?i)(?<![a-z])(?:f[ae]ll|drop|declin|decreas|reduc|shr[aiu]nk|low|less|fewer|los[set]"
    r"|below|under|negativ|minus|inverse|deficit|short|cut|smaller|cheaper|slower|faster|lighter"
    r"|earl|behind|contract|dip|slip|slid|remov|delet|refund|outflow|overdr|worse|weaker|sav|differ|gap"
    r"|apart|absolute|error|rmse|mae|mse|distance|magnitude|churn|discount|sank|rückgang|verlust|weniger|baiss|recul|perte"
    r"|spen[dt]|expens|caída|pérdida|queda|calo|сниж|паден)"
    r"|down|\|\w\| ?=|[↓▼降减減]"
)
