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
_LEVEL = r"(?:0?[.,](?:05|0?0?01|10?)|(?:1|5|10) ?\\?%)(?![.,]?\d)"
_CONFIDENCE = r"(?:80|90|95|99) ?\\?%"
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
            r"(?<![\w./-])[\w./-]{1,200}\.(?:[ct]sv|xlsx?|json|parquet|txt|py|ipynb|png|pdf)\b",
            r"\b[A-Z]{2,}(?:-\d+)+|(?<![\d.,])\d:\d(?![\d.,]\d|\d)",
            # What numbers the items of a list, headings and footnotes.
            r"(?m:^[ \t>]{0,40}(?:#+ |[-*+] )?\**\(?\d{1,3}[.)]\**(?=[ \t]+\S))",
            r"(?m:^#+ \d+(?:\.\d+)+ )|(?<=\s)\(\d\)(?= [a-z])|\[\^\w+\]|(?<=[\s.,])\[\d{1,2}\]",
            r"(?:#|\bNo\. ?|\b(?i:step|cell|line|row|page|table|figure|fig\.|section|chapter"
            r"|version|python|pandas|numpy|week|day|quarter|hour"
            r"|KW|Woche|semaine|semana|Schritt|étape|paso|Zeile|ligne|línea)(?: |\u00a0))"
            r"\d+(?:\.\d+)*\b(?![%,]\d|%)",
            # Dates, times of day and versions.
            r"\b\d{4}([-/.])\d\d?\2\d\d?|\b\d\d?([-/.])\d\d?\3\d{4}\b|\b\d\d?/\d\d?/\d\d\b",
            r"\b(?:19|20)\d\d[-–/]\d\d\b(?![.,]\d)|\b\d\d?/(?:19|20)\d\d\b",
            r"(?<!\d)\d{1,4} ?[年月日월일년]|'\d\d\b",
            rf"\b{_MONTH}\.? {_DAY}\b(?![.,]\d| ?%)|(?<![\d.,]){_DAY}\.? (?:of |de )?{_MONTH}",
            r"(?<!\d)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?!\d)",
            r"\b\d\d?(?:[-–]\d\d?)? ?(?i:[ap]\.?m|Uhr)\b",
            r"(?:(?<=\d h )|(?<=\dh )|(?<=\d min )|(?<=\d hours )|(?<=\d minutes ))"
            r"[0-5]?\d(?= ?[ms])",
            r"\b\d+\.\d\d?(?:\.\d+)+|\b\d{1,3}(?:\.\d{1,3}){2}\.\d\d?\b",
            # Conventions, which say nothing about the data.
            rf"(?:\b[pP](?:[- ]values?)?[*$]*|α|\\?alpha)(?: is| are)?(?: well| far)? ?"
            rf"(?:[<>≤≥]|\\[lg][et]q?|below|above|under|over|less than|greater than) ?{_LEVEL}",
            rf"(?:α|alpha|(?:level|threshold|cut-?off) of|significant at(?: the)?) ?=? ?{_LEVEL}",
            rf"(?:seuil de|nivel del?|nível de|[nN]iveau (?:von|de)) {_LEVEL}",
            rf"(?<![\d.,]){_LEVEL}(?=[ -](?:significance|level|threshold|cut-?off|Niveau))",
            rf"{_CONFIDENCE}(?=[ -](?:CI|KI|(?i:confiden|credible|interval|prediction|Konfidenz)))",
            rf"(?:IC|confiance|confianza) (?:à |al |del |de )?{_CONFIDENCE}",
            r"(?:\bper|out of|[×*]|\\times|\\cdot) ?10{2,6}(?:,000)*k?\b(?![.,]\d)",
            r"\b1(?= (?:in|out of) \d)|\b(?:[1-9]|1[0-2])(?=-[a-z])(?!-fold)",
            r"\bper 10?,000\b|[\^_]\{[^{}\n]{0,40}\}|\^[-−]?\d+",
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
