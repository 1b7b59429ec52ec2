"""Writes the expressions that turn a column of text into numbers, dates or clean text."""

import re

from seshat_jupyter.data.loading.dates import ISO
from seshat_jupyter.data.loading.decisions import Decision
from seshat_jupyter.data.loading.script import BREAK, COLUMN, Script, literal


def needs_cleaning(decision: Decision) -> bool:
    """Whether the numbers have more in them than read_csv can be told about."""
    column = decision.column
    signs = {"dash", "brackets", "trailing", "tiny"} & column.examples.keys()
    return bool(signs or column.fillers or column.units - {""} or column.padding - {" "})


def conversion(decision: Decision, script: Script, start: str = COLUMN, *, mixed: bool) -> str:
    """Return the expression for a column that was read as text, or `mixed` with typed values."""
    column, pandas = decision.column, script.request.pandas
    values = start
    if decision.kind == "other":
        return values
    if column.padding:
        values += r'.replace(r"^\s+|\s+$", "", regex=True)' if mixed else ".str.strip()"
        if decision.kind == "text":
            script.note("stripped of surrounding spaces", column.name)
    if decision.kind == "number":
        steps = _replacements(decision, script)
        values += "".join(BREAK + _replace(*step, mixed) for step in steps)
        if "tiny" in column.examples:
            # The parser of pandas 2 stops after 17 digits, leading zeros included.
            return f'{values}.astype("float64")'
        if steps:
            return f"{values}{BREAK}.pipe({pandas}.to_numeric)"
        return f"{pandas}.to_numeric({values})"
    if decision.kind == "date":
        return _dates(decision, script, values)
    if decision.kind == "bool":
        lowered = f'{values}.astype("string").str.lower()'
        kind = "boolean" if column.has_gaps else "bool"
        return f'{lowered}.map({{"true": True, "false": False}}).astype("{kind}")'
    return values


def _replace(pattern: str, replacement: str, mixed: bool) -> str:
    if not mixed and len(plain := pattern.removeprefix("\\")) == 1:
        return f".str.replace({literal(plain)}, {literal(replacement)})"
    # Series.replace leaves the cells that are already numbers alone.
    method = "replace" if mixed else "str.replace"
    return f".{method}({literal(pattern)}, {literal(replacement)}, regex=True)"


def _replacements(decision: Decision, script: Script) -> list[tuple[str, str]]:
    column = decision.column
    steps = []
    units = column.units - {""}
    if noise := sorted(units) + sorted(column.fillers):
        steps.append(("|".join(text.replace("$", r"\$") for text in noise), ""))
    if "%" in units:
        script.note("read in percent, without the sign and not divided by 100", column.name)
    elif units:
        script.note("read without the currency sign", column.name)
    if "dash" in column.examples:
        steps.append(("[−–]", "-"))
    if "brackets" in column.examples:
        steps.append((r"^\((.*)\)$", r"-\1"))
        script.note("read with brackets as a minus sign", column.name)
    if "trailing" in column.examples:
        steps.append(("^(.*)-$", r"-\1"))
    if "lakhs" in column.examples:
        steps.append((",", ""))
    elif decision.thousands:
        # Only before a full group, so that a later 1,5 is an error and not 15.
        steps.append((re.escape(decision.thousands) + r"(\d{3})\b", r"\1"))
    if decision.decimal == "," and "," in column.examples:
        steps.append((",", "."))
    return steps


def _dates(decision: Decision, script: Script, values: str) -> str:
    name, pandas = decision.column.name, script.request.pandas
    if not decision.formats:
        return f"{pandas}.to_datetime({values})"
    zoned = "%z" in decision.formats[0].lower()
    formats = [ISO if spelling.startswith(ISO) else spelling for spelling in decision.formats]
    options = ", utc=True" if zoned else ""
    script.note(f"read as dates ({' or '.join(formats)}){', in UTC' if zoned else ''}", name)
    if any("%y" in spelling for spelling in formats):
        script.note("has two-digit years, read as 1969 to 2068", name)
    if decision.column.stored:
        script.note("mixes real dates with text: check that the real ones are right", name)
    if len(formats) == 1:
        return f"{pandas}.to_datetime({values}, format={literal(formats[0])}{options})"
    # Each format takes what the earlier ones left. The last is strict, so nothing is lost.
    formats.sort(key=lambda spelling: spelling == ISO)
    calls = [
        f'{pandas}.to_datetime({values}, format={literal(spelling)}{options}, errors="coerce")'
        for spelling in formats[:-1]
    ]
    known = calls[0] + "".join(f".fillna({call})" for call in calls[1:])
    rest = f"{pandas}.to_datetime({values}.mask(dates.notna()), format={literal(formats[-1])}"
    return f"{known}.pipe(\n        lambda dates: dates.fillna({rest}{options}))\n    )"
