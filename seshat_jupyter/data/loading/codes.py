"""Tells codes from numbers. 01.17, 1.17 and 1.170 are one number, and three codes."""

import re
from itertools import pairwise

from seshat_jupyter.data.loading.columns import Column

_CODE_NAME = re.compile(
    r"(?i)(^|\s)((?<!of )\w*(?<![ed][en])codes?|c[oó]digo|kode?|\w*schlüssel|version|zip|plz|sku"
    r"|(tele)?phone|tel|icd|nace|isic|naics|sitc|coicop|isco)(\s(\d+|cm|rev|no|nr|number))*$"
    r"|^(code|c[oó]digo|codice)\s|^(section|chapter|clause|paragraph|wbs)$"
)
# These may also name a quantity, as NO does a gas.
_KEY_NAME = re.compile(r"(?i)(^|\s)(id|no|nr|ref|key|item|question|release|section)$")


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def is_named_as_codes(column: Column) -> bool:
    return bool(_CODE_NAME.search(_words(column.name)))


def why_codes(column: Column) -> str | None:
    """Return why a column whose values all read as numbers must keep their spelling."""
    seen = column.examples.keys()
    is_quantity = "negative" in seen or bool(column.units - {""})
    if "zeros" in seen or ("zeros and decimals" in seen and not is_quantity):
        return "leading zeros"
    if "long" in seen:
        return "more than 15 digits"
    is_whole = not {".", ","} & seen
    if "code" in (column.shared or ()) or ("lettered" in seen and is_whole):
        return "the values look like codes or phone numbers"
    if is_quantity or not column.written:
        return None
    if is_named_as_codes(column) and ({"dotted", "code"} & seen or column.fillers):
        return "its name says that the values are codes"
    spellings = list(column.dotted)
    is_key = column.position == 0 or _KEY_NAME.search(_words(column.name))
    if _is_outline(spellings) or (is_key and len(set(map(float, spellings))) < len(spellings)):
        return "codes that differ in a last zero would become one number"
    return None


def _is_outline(spellings: list[str]) -> bool:
    """Whether they count on from 1.9 to 1.10, as sections and versions do."""
    parts = [tuple(map(int, spelling.split("."))) for spelling in spellings]
    carries = any(a[1] == 9 and b == (a[0], 10) for a, b in pairwise(parts))
    is_uneven = not any(re.search(r"\.0\d", spelling) for spelling in spellings)
    return carries and is_uneven and len(parts) > 2 and parts == sorted(parts)
