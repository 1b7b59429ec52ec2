"""Recognises the spellings of a number."""

import re
from typing import NamedTuple

_SPACE = " \xa0\u202f\u2009"
_CURRENCY = r"(?:US|[ACR]|NZ|HK)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|zł|Kč|kr"
_NUMBER = re.compile(
    rf"(?P<prefix>[-+−–(]?(?:(?P<before>{_CURRENCY})[{_SPACE}]*[-−(]?)?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’{_SPACE}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<suffix>\)?(?:[{_SPACE}]?(?P<after>{_CURRENCY}|%))?[-)]?)"
)
_DIGITS = {
    decimal: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}([{group}'’{_SPACE}])\d{{3}}(?:\1\d{{3}})*{lakhs})(?:{fraction})?"
    )
    for decimal, group, lakhs, fraction in (
        (".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}", r"\.\d*"),
        (",", ".", "", r",\d+"),
    )
}
_SIGNS = {"": "", "+": "", "-": "", "−": "dash", "–": "dash", "(0)": "brackets", "0-": "trailing"}
# Phone numbers, IP addresses, part numbers, footnotes: numbers only if others stand beside them.
_CODE = re.compile(r"\+[\d ]{7,}|\d{3} \d{3} \d{3}|([12]\d\d\.){3}[12]\d\d|\d+E\d+|\(\d\)")
EXACT_DIGITS = 15
# The years 1968 to 2064, as a spreadsheet counts days.
SERIAL_DAYS = range(25_000, 60_000)


class Number(NamedTuple):
    decimals: str  # The decimal marks under which the spelling is valid.
    traits: set[str]
    unit: str  # A currency or percent sign.
    fillers: set[str]  # Spaces and apostrophes.


def parse_number(text: str) -> Number | None:
    if len(text) > 400:
        return None
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return Number(".,", {"float"}, "", set())
    if not (match := _NUMBER.fullmatch(text)) or (match["before"] and match["after"]):
        return None
    digits, unit = match["digits"], match["before"] or match["after"] or ""
    decimals = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    signs = f"{match['prefix']}0{match['suffix']}".replace(unit, "")
    sign = _SIGNS.get("".join(signs.split()).removesuffix("0"))
    if not decimals or sign is None:
        return None
    whole = digits.isdigit() and not match["exponent"]
    is_padded = digits[0] == "0" and digits[1:2].isdigit()
    found = {
        sign: bool(sign),
        ".": "." in digits,
        ",": "," in digits,
        "float": bool(match["exponent"]),
        "negative": bool(sign) or text[0] == "-",
        "zeros": whole and is_padded,
        "zeros and decimals": not whole and is_padded and text[0] == "0",
        "dotted": "." in digits and not digits.endswith((".", ".0")),
        "lettered": bool(match["exponent"]) and text.replace("E", "").isdigit(),
        "sign first": bool(match["before"]),
        "long": whole and len(digits) > EXACT_DIGITS,
        "lakhs": "," in digits and bool(re.search(r",\d\d,", digits)),
        "tiny": len(digits) > 18 and digits[2:8] == "000000",
        "code": bool(_CODE.fullmatch(text)),
        "serial": whole and len(text) == 5 and int(digits) in SERIAL_DAYS,
    }
    fillers = set(text) & set(f"'’{_SPACE}")
    return Number(decimals, {trait for trait, has in found.items() if has}, unit, fillers)


def magnitude(cell: object, decimal: str) -> float | None:
    """Return roughly the value of a cell, which is enough to tell whether a total adds up."""
    if isinstance(cell, int | float):
        return cell
    if not isinstance(cell, str) or not (match := _NUMBER.fullmatch(cell.strip())):
        return None
    if not _DIGITS[decimal].fullmatch(match["digits"]):
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", match["digits"]).replace(",", ".")
    negative = set("-−–(") & set(match["prefix"] + match["suffix"])
    return float(digits + (match["exponent"] or "")) * (-1 if negative else 1)
