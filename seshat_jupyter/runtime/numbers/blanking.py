"""Blanks the parts of an answer whose digits are no figures. Every place in it stays the same."""

import re

BLANK = "\0"

_MONTH = (
    r"(?:Jan(?:uary?)?|Feb(?:ruary?)?|Mar(?:ch)?|Apr(?:il)?|Ma[yi]|Jun[ei]?|Jul[yi]?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|O[ck]t(?:ober)?|Nov(?:ember)?|De[cz](?:ember)?|März|janvier|février|mars"
    r"|avril|mai|juin|juillet|août|septembre|octobre|novembre|décembre|enero|febrero|marzo|abril"
    r"|mayo|junio|julio|agosto|septiembre|octubre|noviembre|diciembre)\b"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?(?:(?:[-–]| to | and )\d{1,2})?"
# What a number after it names, and does not count.
_NAMED = (
    r"step|cell|line|row|page|table|figure|fig\.|chapter|week|day|quarter|hour|option"
    r"|phase|stage|part|question|tier|level|class|type|cluster|epoch|fold|lag|port|code|status"
    r"|fy|kw|woche|semaine|semana|schritt|étape|paso|zeile|ligne|línea"
)
_VERSIONED = (
    r"version|section|python|pandas|numpy|scipy|scikit-learn|polars|duckdb|spark|(?:py)?torch|tensorflow"
    r"|cuda|ubuntu|debian|windows|macos|ios|android|postgres(?:ql)?|mysql|node|java"
    r"|llama|claude|gemini|gemma|qwen|mistral"
)
_FENCE = re.compile(
    r"(?ms)^[ \t>]*(?:[-*+] |\d+[.)] )?(`{3,}(?![^\n]*`)|~{3,}).*?(?:\n[ \t>]*\1|\Z)"
)
_NO_FIGURES = re.compile(
    "|".join(
        [
            # Code and addresses.
            r"(?<!`)(?P<ticks>`{1,3})(?!`)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`)",
            r"(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*(?:[-*+|]|\d+[.)]) )[^\n]*\n?)+",
            r"\b(?:https?://|www\.)\S+|\]\([^)\s]{0,2000}\)|&#?\w{1,8};",
            r"(?<![\w./-])[\w./-]{1,200}\.(?:[ct]sv|xlsx?|json|parquet|txt|py|ipynb|png|pdf)\b(?::\d+)?",
            r"\b[A-Z]{2,}(?:-\d+)+|(?<![\d.,])\d:\d(?![\d.,]\d|\d)",
            # What numbers the items of a list, headings and footnotes.
            r"(?m:^[ \t>]{0,40}(?:#+ |[-*+] )?\**\(?\d{1,3}[.)]\**(?=[ \t]+\S))",
            r"(?m:^#+ \d+(?:\.\d+)+ )|(?<=\s)\(\d\)(?= [a-z])|\[\^\w+\]|(?<=[\s.,])\[\d{1,2}\]",
            # Names.
            rf"(?:[#@]|\bNo\. ?|(?<![\w-])(?i:{_NAMED})\s)\d+\b(?![.,]\d| ?%)",
            rf"\b(?i:{_VERSIONED})\s\d+(?:\.\d+)*(?:[- ]\d+B)?\b(?!,\d| ?%)",
            r"\b[A-Z]{4,}\([\d, ]{1,9}\)|\b24/7\b|\b[45]\d\d(?= (?:error|status|response)\b)",
            # Dates, times of day and versions.
            r"\b\d{4}([-/.])\d\d?\2\d\d?|\b\d\d?([-/.])\d\d?\3\d{4}\b|\b\d\d?/\d\d?/\d\d\b",
            r"\b(?:19|20)\d\d[-–/]\d\d\b(?![.,]\d)|\b\d\d?/(?:19|20)\d\d\b",
            r"(?<!\d)\d{1,4} ?[年月日월일년]|'\d\d\b",
            rf"\b{_MONTH}\.? {_DAY}\b(?![.,]\d| ?%)|(?<![\d.,]){_DAY}\.? (?:of |de )?{_MONTH}",
            r"(?<!\d)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?!\d)",
            r"\b\d\d?(?:(?:[-–]| to | and )\d\d?)? ?(?i:[ap]\.?m|Uhr)\b",
            r"(?:(?<=\d h )|(?<=\dh )|(?<=\d min )|(?<=\d hours )|(?<=\d minutes ))"
            r"[0-5]?\d(?= ?[ms])",
            r"\b\d+\.\d\d?(?:\.\d+)+|\b\d{1,3}(?:\.\d{1,3}){2}\.\d\d?\b",
            # Bases and exponents.
            r"(?:\b(?:per|[Ee]very|[Ee]ach)(?: extra| additional)?|out of|[×*]|\\times|\\cdot) ?"
            r"(?:10{2,6}|10?(?=,000))(?:,000)*k?\b(?![.,]\d)|\b1\.5(?= ?[×x*]? ?(?:the )?IQR)",
            r"\b1(?= (?:in|out of) \d)|\b(?:[1-9]|1[0-2])(?=-[a-z])(?!-fold)",
            r"[\^_]\{[^{}\n]{0,40}\}|\^[-−]?\d+",
        ]
    )
)
_FORMULA = re.compile(
    r"\$\$[^$]{1,4000}\$\$|\$(?!\s)[^$\n]{0,400}[^$\s\\]\$(?!\d)|\\\(.{1,400}?\\\)"
    r"|(?s:\\\[.{1,4000}?\\\])"
)


def without_other_digits(answer: str) -> str:
    def blank(found: re.Match[str]) -> str:
        is_power_of_ten = found[0][0] == "^" and answer.endswith("10", 0, found.start())
        return found[0] if is_power_of_ten else _blank(found)

    return _NO_FIGURES.sub(blank, _FENCE.sub(_blank, answer))


def without_formulas(text: str) -> str:
    return _FORMULA.sub(_blank, text)


def _blank(found: re.Match[str]) -> str:
    return re.sub(".", BLANK, found[0])
