"""Reads the figures out of an answer's Markdown. Dates, list numbers and code are none."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from seshat_jupyter.runtime.numbers.blanking import BLANK, without_formulas, without_other_digits
from seshat_jupyter.runtime.numbers.notation import (
    DOWNWARD,
    MINUS,
    NUMERAL,
    PERCENT,
    SPACE,
    Reading,
    conversions_at,
    is_negative,
    parts_of,
    readings,
    scale_at,
)

Kind = Literal["plain", "percent", "times", "mean"]
Hedge = Literal["", "about", "above", "below"]

# Up to here, a whole number can be got by counting the rows of an output.
COUNTABLE = 12

_NEARBY = 160
_IN_A_NAME = re.compile(r"(?:(?<![\\A-Za-z])[A-Za-z]+|[A-Za-z\d]_|[A-Z][A-Za-z]+-|\b[A-Z]{2,}\+)\Z")
_ENDS_A_NAME = re.compile(r"(?:st|nd|rd|th|er|e|D|[ºª])\b|_\w|[A-Za-z]+\d")
_AFTER_A_NAME = re.compile(
    r"(?:\b(?:[Tt]he|[IiOo]n|at|of|from|with) [A-Z][a-z]+ |\b(?!IQR|R?M[SA]E|[AB]IC|NPS|STD|AVG"
    r"|USD|EUR|GBP|CHF|JPY|INR)[A-Z][A-Z&][A-Z]+[ :])\Z"
)
_DESCRIBES = re.compile(r"-(?!fold|point)[a-z]")
_TIMES = re.compile(
    rf"{SPACE}?(?:[×x](?! ?\d)(?![a-z])|\\times(?! ?\d)|times\b|-?fold\b|mal\b|fois\b)"
)
_RANGE = re.compile(rf" ?(?:[{MINUS}—±~]|\\pm|to|and|bis|und|à|et|a|y|vs\.?) ?[{MINUS}+]?[$€£]?")
_LEADS = r"[ *_(\\$€£¥₹+−-]*\Z"
_HEDGES: dict[Hedge, re.Pattern[str]] = {
    "above": re.compile(
        rf"(?i)(?:\b(?:over|above|(?:more|greater|higher) than|at least|exceed\w*|über|mehr als"
        rf"|plus de|más de|mais de)|[>≥]){_LEADS}"
    ),
    "below": re.compile(
        rf"(?i)(?:\b(?:under|below|(?:less|fewer|lower) than|at most|up to|within|unter"
        rf"|moins de|menos de)|[<≤]){_LEADS}"
    ),
    "about": re.compile(
        r"(?i)(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|close to|near|some|circa|ca\."
        r"|etwa|rund|knapp|gut|fast|environ|près de|unos|unas|casi|cerca de|alrededor de"
        rf"|aprox\w*|около|примерно|between)|[~≈约約]){_LEADS}"
    ),
}
_AS_A_VALUE = re.compile(r"(?:\b(?:is|was|are|were|of)|[=:\[|≈]|\A)[ *_\\$€£(]*\Z")
_A_MEAN = re.compile(
    r"(?i)\b(?:mean|average|median)(?: (?!diff|gap|change|gain|[id]\wcrease|rise|drop|saving)\w+)?"
    r"(?: is| was| =|:)[ *$€£]*\Z"
)
# Numbers that say nothing about the data, in a sentence with such words.
_TESTING = (
    r"(?i)signifi|confi[ad]|konfidenz|\b(?:p|z|CI|IC|KI|HDI|SE|FDR)\b|α|alpha|interval|threshold"
    r"|cut-?off|reject|bonferroni|level|seuil|n[ií]ve|[<>≤≥]|\\[lg][et]"
)
_CONVENTIONS = re.compile(r"0?[.,](?:05|0*01|10?)|1\.96|(?:1|5|10|80|9[059]) ?\\?%")
_A_RESULT = re.compile(
    r"(?i)(?:\b[prz](?:[- ]value)?|rate|share|mean)[*$]* ?(?:=|is|was|of)[ *]*\Z"
)
_COMPARED = re.compile(r"[ *]*(?:\w+ )?(?:\w+er|more|less|above|below)\b")
_MORE_OF_IT = re.compile(r" ?(?:d|h|m|min|ft|days?|hours?|minutes?|years?),? (?:and )?[\d\0]")
_SENTENCE_END = re.compile(r"[.!?;](?=\s)|[\n。]")
_SPLIT = re.compile(r"(?<![\d.,])\d\d(?:/\d\d){1,2}(?![.,]?\d)")
_ITEM = re.compile(r"(?m)^ {0,8}(?:[-*+] |\d+[.)] |#+ |\*\*)")
_HEADED_SCALE = re.compile(r"(?<=[\s(\[$€£])(?=[^\W\d])")


@dataclass(frozen=True, slots=True)
class Figure:
    """A number that an answer states.

    Attributes:
        readings: What it may mean, with its scale word applied and without its sign.
        factors: What an output may have multiplied it by, such as 0.01 for a percentage.
        conversions: Those of the factors that come from its unit.
        unsaid_factors: More factors, where no word says so. They do not apply to calculations.
        downward: It may stand for a negative number, since words can carry the sign.
        is_count: A bare whole number.
        is_excused: It needs no source, as it may be a name, all or none, or a count of list items.
    """

    text: str
    start: int
    readings: tuple[Reading, ...]
    factors: tuple[float, ...]
    conversions: tuple[float, ...]
    unsaid_factors: tuple[float, ...]
    kind: Kind
    hedge: Hedge
    negative: bool
    downward: bool
    is_count: bool
    is_excused: bool
    sentence: str

    @property
    def is_small_count(self) -> bool:
        return self.is_count and self.readings[0].value <= COUNTABLE

    @property
    def is_in_bytes(self) -> bool:
        return 1024 in self.conversions


def figures_in(answer: str) -> Iterator[Figure]:
    text = without_other_digits(answer)
    prose, headings = without_formulas(text), _headings(answer)
    marks = Counter(re.sub(r"\d+", "0", mark) for mark in _ITEM.findall(answer))
    listed = {str(n) for n in marks.values() if 1 < n <= COUNTABLE}
    reached, heading, before = 0, "", None
    for whole in NUMERAL.finditer(text):
        while whole.start() >= reached:
            reached, heading = next(headings)
        for numeral in [whole] if readings(whole) else parts_of(whole):
            if figure := _figure(answer, numeral, prose, heading, before):
                before = figure
                yield replace(figure, is_excused=True) if figure.text in listed else figure


def _headings(answer: str) -> Iterator[tuple[int, str]]:
    """Where each line or cell of a table ends, and what stands over it."""
    header: list[str] = []
    lead = ""
    for line in re.finditer(r".*\n?", answer):
        cells, end = line[0].split("|"), line.start()
        header = (header or cells) if len(cells) > 2 else []
        is_item = re.match(r"\s*(?:\||[-*+] |\d+[.)] )", line[0])
        label = line[0].strip("| ").partition("|")[0][:_NEARBY]
        for cell, title in zip(cells, header, strict=False):
            end += len(cell) + 1
            yield min(end, line.end()), f" {title[:_NEARBY]} {label} {lead}"
        yield line.end(), lead if is_item else ""
        if line[0].strip() and not is_item:
            lead = line[0][-_NEARBY:]


def _figure(
    answer: str, numeral: re.Match[str], prose: str, heading: str, before: Figure | None
) -> Figure | None:
    text, (start, end) = numeral.string, numeral.span()
    lead, found = text[max(0, start - 30) : start], readings(numeral)
    if not found or _IN_A_NAME.search(lead) or _ENDS_A_NAME.match(text, end):
        return None
    negative, in_formula = is_negative(text, start), prose[start] == BLANK
    unit_at, sentence = _end_of_range(text, end), f"{_sentence(answer, start, end)} {heading}"
    scale, after = scale_at(text, unit_at)
    percent = PERCENT.match(text, unit_at)
    is_usual = _CONVENTIONS.fullmatch(text, start, percent.end() if percent else end)
    if is_usual and not negative and re.search(_TESTING, sentence) and not _A_RESULT.search(lead):
        return None
    kind: Kind = "percent" if percent else "times" if _TIMES.match(text, unit_at) else "plain"
    conversions = conversions_at(text, after)
    if before and not conversions and not _SENTENCE_END.search(text, before.start, start):
        conversions = before.conversions  # `4.2 hours for men and 4.7 for women`
    bare = numeral[0].isdecimal() and scale == 1 and kind == "plain" and not negative
    bare = bare and not re.search(r"[$€£¥₹]\Z", lead * (not in_formula))
    if bare and (_is_year(numeral[0], lead) or (in_formula and found[0].value <= 2)):
        return None
    in_percent_column = "%" in heading and text[end : end + 8].lstrip(" *")[:1] == "|"
    percent_first = re.search(r"(?:(?<![\d ])%|\s%|yüzde |百分之)\Z", lead)
    if kind == "plain" and (in_percent_column or percent_first or _is_in_a_split(text, start, end)):
        kind, bare = "percent", False
    if kind == "plain" and _A_MEAN.search(lead) and not _COMPARED.match(text, after):
        kind = "mean"
    factors = [1.0, *conversions, *_factors_of(heading), *[0.01] * (kind == "percent")]
    factors += [1 / scale] * (found[0].value >= 100 * found[0].step)  # The data is in millions.
    found += _restated(found[0], lead, text[end : end + 16], negative)
    # The start of a range may have the scale of its end, or none: `900 to 1.2 million`.
    scaled = [Reading(value * scale, step * scale) for value, step in found]
    scaled += found * (unit_at > end)
    is_name = bare and bool(_AFTER_A_NAME.search(lead) or _DESCRIBES.match(text, end))
    if unit_at == end and "\\" not in (unit := percent[0] if percent else text[end:after]):
        end += len(unit)
    start -= negative and text[start - 1] in MINUS
    return Figure(
        text=answer[start:end],
        start=start,
        readings=tuple(dict.fromkeys(scaled)),
        factors=tuple(factors),
        conversions=conversions,
        unsaid_factors=_unsaid_factors(found[0], scale),
        kind=kind,
        hedge=_hedge(text, numeral, lead, before),
        negative=negative,
        downward=_may_be_downward(lead, sentence),
        is_count=bare,
        is_excused=is_name or (kind == "percent" and found[0] in ((100, 1), (0, 1))),
        sentence=sentence,
    )


def _restated(stated: Reading, lead: str, after: str, negative: bool) -> list[Reading]:
    """What the data may have had, where that takes more than a factor."""
    value, step = stated
    if value >= 1 and re.search(r"(?:\0|\b[Oo]ne) (?:in|out of)(?: every)? \Z", lead):
        return [Reading(1 / value, step / value**2), Reading(100 / value, 100 * step / value**2)]
    if degrees := re.match(r" ?°([CF])", after):
        value = -value if negative else value
        if degrees[1] == "F":
            return [Reading(abs(value - 32) / 1.8, step / 1.8)]
        return [Reading(abs(value * 1.8 + 32), step * 1.8), Reading(abs(value + 273.15), step)]
    return []


def _is_in_a_split(text: str, start: int, end: int) -> bool:
    """`80/20` are percentages."""
    splits = _SPLIT.finditer(text, max(0, start - 6), end + 6)
    return any(
        s.start() <= start < s.end() and sum(map(int, s[0].split("/"))) == 100 for s in splits
    )


def _unsaid_factors(stated: Reading, scale: float) -> tuple[float, ...]:
    """They take enough digits to make a coincidence unlikely."""
    if scale > 1:  # The data may be kept in thousands or millions.
        return (1 / scale, 1e3 / scale) if stated.value >= 10 * stated.step else ()
    # A percentage with no sign, or an amount that is kept in cents.
    return (0.01, 100) if stated.step < 1 and stated.value >= 100 * stated.step else ()


def _may_be_downward(lead: str, sentence: str) -> bool:
    if re.search(r"\+[$€£]?\Z", lead):
        return False
    in_accounts = re.search(r"\([$€£]\Z", lead)
    return bool(in_accounts or not _AS_A_VALUE.search(lead) or DOWNWARD.search(sentence))


def _is_year(digits: str, lead: str) -> bool:
    dated = re.search(r"(?i)\b(?:in|since|from|until|to|year) \Z", lead)
    return len(digits) == 4 and (1500 if dated else 1900) <= int(digits) <= 2100


def _end_of_range(text: str, end: int) -> int:
    """In `12–15%`, the unit of the first number stands after the second."""
    joint = _RANGE.match(text, end)
    second = joint and NUMERAL.match(text, joint.end())
    return second.end() if second else end


def _factors_of(heading: str) -> Iterator[float]:
    """A column may have its unit in its heading: `Revenue ($k)`."""
    if "%" in heading:
        yield 0.01
    for word in _HEADED_SCALE.finditer(heading.replace("thousands", "thousand ")):
        yield scale_at(word.string, word.start())[0]
        yield from conversions_at(word.string, word.start())


def _hedge(text: str, numeral: re.Match[str], lead: str, before: Figure | None) -> Hedge:
    if text.startswith("+", numeral.end()) or _MORE_OF_IT.match(text, numeral.end()):
        return "above"
    if hedge := next((name for name, words in _HEDGES.items() if words.search(lead)), None):
        return hedge
    # `about 40 to 50` hedges both.
    ended = before.start + len(before.text) if before and before.hedge else None
    return "about" if ended and _RANGE.fullmatch(text, ended, numeral.start()) else ""


def _sentence(text: str, start: int, end: int) -> str:
    before = _SENTENCE_END.split(text[max(0, start - _NEARBY) : start])[-1]
    return before + text[start:end] + _SENTENCE_END.split(text[end : end + _NEARBY])[0]
