"""JSON Lines, and JSON that holds a list of records."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.columns import Column
from seshat_jupyter.data.loading.conversions import conversion
from seshat_jupyter.data.loading.dates import ISO
from seshat_jupyter.data.loading.decisions import Decision, Judge
from seshat_jupyter.data.loading.delimited import Lines, guard_the_rest
from seshat_jupyter.data.loading.encodings import EncodedText
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest
from seshat_jupyter.data.loading.script import COLUMN, Script, literal
from seshat_jupyter.data.loading.workbook import pick

_START = re.compile(r'\s*((//|```).*\s*)*(\{\s*["}]|\[\s*(\{|\[|\]\s*$))')
_DATE_NAME = re.compile(r"(?i)(_at|_time|^modified|^date|^datetime)$|^timestamp")
_MOST_COLUMNS = 20_000


def looks_like_json(head: str, path: Path) -> bool:
    named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return bool(_START.match(head)) or (named and head.lstrip()[0] in "[{")


def _parse(text: str, line: int = 1) -> Any:
    try:
        return json.loads(text, parse_int=_whole_number)
    except json.JSONDecodeError as error:
        where = f"Line {line + error.lineno - 1:,} is not valid JSON at character {error.colno:,}"
        raise LoadError(f"{where} ({error.msg}). Correct or remove it.") from None
    except RecursionError:
        raise LoadError("The JSON is nested too deeply to be a table.") from None


def _whole_number(digits: str) -> int:
    if len(digits) > 20 or not -(2**63) <= (number := int(digits)) < 2**64:
        raise LoadError("A whole number is too long for pandas. Export that field as a string.")
    return number


def _is_lines(text: EncodedText) -> bool:
    first, _, rest = text.head.strip().replace("\r", "\n").partition("\n")
    if not (first.startswith("{") and first.rstrip().endswith("}")):
        return False
    if rest or text.file.path.suffix.lower() in (".jsonl", ".ndjson"):
        return True
    # A lone object is a record, unless it wraps the table.
    is_whole = len(text.head) < source.HEAD_BYTES
    return is_whole and not any(isinstance(value, list | dict) for value in _parse(first).values())


def _line_records(lines: Lines) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.endswith("\r"):
            raise LoadError("The lines end with a bare CR, which pandas cannot read. Save with LF.")
        if line.strip():
            yield number, _parse(line.rstrip(), number)


def _document(text: EncodedText, script: Script) -> tuple[list[Any], str | None]:
    """Return the records of a JSON document, and the key that holds them if there is one."""
    with text.open() as file:
        content = file.read(source.EXAMINED_CHARACTERS + 1)
    if len(content) > source.EXAMINED_CHARACTERS:
        raise LoadError("The JSON is over 100 MB. Save it as JSON Lines, which has no limit.")
    document = _parse(content)
    if isinstance(document, list):
        return document, None
    keys = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if not keys:
        raise LoadError(
            "The JSON holds no list of records. Read it with pandas.read_json and its orient "
            "option, or with pandas.json_normalize."
        )
    asked = script.request.sheet or ("1" if len(keys) == 1 else None)
    key = pick(asked, keys, f"The JSON holds {len(keys)} lists of records")
    script.note(f"records read from the key {key!r}; the other keys are left out")
    return document[key], key


def _gather(records: Iterator[tuple[int, Any]], place: str) -> tuple[list[Column], int]:
    columns: dict[str, Column] = {}
    rows = 0
    while batch := list(islice(records, 2000)):
        for number, record in batch:
            if not isinstance(record, dict):
                raise LoadError(
                    f"{place.title()} {number:,} is not a JSON object with named fields."
                )
            for key in record:
                if key not in columns:
                    columns[key] = Column(key, len(columns))
                    columns[key].has_gaps = rows > 0
            if len(columns) > _MOST_COLUMNS:
                raise LoadError(
                    "The records have over 20,000 different keys, too many for a table."
                )
        numbers = [number for number, _ in batch]
        for key, column in columns.items():
            column.add([record.get(key) for _, record in batch], numbers)
        rows += len(batch)
    if not columns:
        raise LoadError("The JSON has no records. Export it again.")
    return list(columns.values()), rows


def plan_records(request: LoadRequest, text: EncodedText) -> LoadPlan:
    script = Script(request, "read_json")
    lines, key = Lines(text), None
    if _is_lines(text):
        script.arguments["lines"] = True
        place, records = "line", _line_records(lines)
    else:
        found, key = _document(text, script)
        place, records = "record", enumerate(found, 1)
    text.describe(script)
    columns, rows = _gather(records, place)
    # pandas would otherwise turn "007" into 7, and 0.3 into 0.30000000000000004.
    script.arguments.update(dtype=False, precise_float=True)
    if any(re.search(r"\d", column.name) for column in columns):
        script.arguments["convert_axes"] = False
    decisions = Judge(script, place).decide(columns)
    _build_frame(script, decisions, key)
    for decision in decisions:
        _convert(decision, script)
    if not lines.complete:
        guard_the_rest(script, decisions, rows)
    return script.plan()


def _would_become_dates(decision: Decision) -> bool:
    """pandas 2 guesses dates from a column's name, and pandas 3 warns if told not to."""
    column = decision.column
    is_harmless = decision.formats == [ISO] and not column.markers and not column.padding
    return bool(_DATE_NAME.search(column.name)) and not is_harmless


def _build_frame(script: Script, decisions: list[Decision], key: str | None) -> None:
    """Go through the records themselves where read_json cannot make the frame."""
    name, pandas = script.request.name, script.request.pandas
    # Beside a gap, read_json would round a long id to a float.
    ids = {
        d.column.name: "string"
        for d in decisions
        if d.is_whole and "stored long" in d.column.examples and d.column.has_gaps
    }
    if key is None and not ids and not any(map(_would_become_dates, decisions)):
        return
    script.arguments.update(typ="series", convert_axes=False)
    records = f"{name}.tolist()" if key is None else f"{name}[{literal(key)}]"
    if not ids:
        script.assign(f"{pandas}.DataFrame({records})")
        return
    script.assign(f'{pandas}.DataFrame({records}, dtype="object")')
    script.chain(f"astype({literal(ids)}).infer_objects()")
    for decision in decisions:
        if decision.column.name in ids:
            decision.kind = "text"
            script.note("kept as text: more than 15 digits", decision.column.name)


def _convert(decision: Decision, script: Script) -> None:
    column = decision.column
    if decision.kind == "other":
        script.note("holds lists or objects, kept as they are", column.name)
        return
    values = COLUMN
    # In JSON a string is exact, so markers count only among numbers and dates.
    if column.markers and decision.kind not in ("text", "empty"):
        values += f".mask({COLUMN}.isin({literal(sorted(column.markers))}))"
        script.note("has markers that are read as missing values", column.name)
    if decision.kind == "number" and column.written:
        script.note("had numbers stored as text", column.name)
    if column.written or values != COLUMN:
        values = conversion(decision, script, values, mixed=bool(column.stored))
    elif decision.kind == "bool" and column.has_gaps:
        values += '.astype("boolean")'
    script.convert(column.name, values)
