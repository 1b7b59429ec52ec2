"""Cells as plain JSON: making them, naming them, and checking them against the format."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_NEWEST_MINOR = 5


def joined(text: Any) -> Any:
    """Notebooks store a text either whole or as a list of lines."""
    is_lines = isinstance(text, list) and all(isinstance(line, str) for line in text)
    return "".join(text) if is_lines else text


def tags_of(cell: Json) -> list[object]:
    match cell:
        case {"metadata": {"tags": list(tags)}}:
            return tags
    return []


def new_cell(cell_type: str, source: str) -> Json:
    """The id is left out when the cell is saved in a format before 4.5."""
    cell: Json = {"cell_type": cell_type, "id": new_id(), "metadata": {}, "source": source}
    return cell | {"execution_count": None, "outputs": []} if cell_type == "code" else cell


def new_id() -> str:
    return "c" + os.urandom(4).hex()[1:]  # The letter keeps it from being read as an index.


def is_id(value: object) -> bool:
    return isinstance(value, str) and bool(_ID.fullmatch(value))


def handles_of(cells: Sequence[Json]) -> list[str]:
    """A cell's id, or failing that a name made from its source, which moving does not change."""
    ids = {cell["id"] for cell in cells if is_id(cell.get("id"))}
    handles: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for cell in cells:
        handle = cell.get("id", "")
        if not is_id(handle) or handle in handles:
            content = cell["source"].encode(errors="replace")
            handle = stem = "h" + hashlib.sha256(content).hexdigest()[:7]
            while handle in handles or handle in ids:
                repeats[stem] = repeats.get(stem, 1) + 1
                handle = f"{stem}-{repeats[stem]}"
        handles[handle] = None
    return list(handles)


def with_texts(cell: Json, convert: Callable[[Any], Any]) -> Json:
    """Copy a cell, converting each text that Jupyter stores as lines."""

    def output(old: Any) -> Any:
        if not isinstance(old, dict):
            return old
        new = {key: convert(value) if key == "text" else value for key, value in old.items()}
        if isinstance(old.get("data"), dict):
            lined = ("text/", "image/svg+xml", "application/javascript")
            new["data"] = {
                kind: convert(value) if kind.startswith(lined) else value
                for kind, value in old["data"].items()
            }
        return new

    copy = {key: convert(value) if key == "source" else value for key, value in cell.items()}
    if isinstance(cell.get("outputs"), list):
        copy["outputs"] = [output(each) for each in cell["outputs"]]
    return copy


def as_lines(text: Any) -> Any:
    return text.splitlines(keepends=True) if isinstance(text, str) else text


def cell_problem(cell: Json, before: Json | None, minor: int) -> str | None:
    """Say what is invalid in the parts of `cell` that differ from `before`."""
    kind = cell.get("cell_type")
    if kind not in ("code", "markdown", "raw"):
        return None if before and before["cell_type"] == kind else "its type is unknown"
    if before and before["cell_type"] == kind:
        blank = new_cell(kind, "")
        if minor < _NEWEST_MINOR:
            del blank["id"]
        lost = before.keys() - cell.keys()
        changed = {key: value for key, value in cell.items() if before.get(key, ...) != value}
        cell = {key: value for key, value in blank.items() if key not in lost} | changed
    return _problem(f"definitions/{kind}_cell", cell, minor)


def metadata_problem(metadata: Json, before: Json, minor: int) -> str | None:
    changed = {key: value for key, value in metadata.items() if before.get(key, ...) != value}
    return _problem("properties/metadata", changed, minor) if changed else None


def _problem(part: str, value: Json, minor: int) -> str | None:
    try:
        _validator(part, min(minor, _NEWEST_MINOR))(value)
    except ValueError as error:
        return str(error).removeprefix("data").lstrip(". ")
    return None


@cache
def _validator(part: str, minor: int) -> Any:
    """Use nbformat's schema without importing nbformat, which takes seconds."""
    import fastjsonschema

    package = Path(find_spec("nbformat").origin).parent  # type: ignore[union-attr, arg-type]
    schema = json.loads((package / "v4" / f"nbformat.v4.{minor}.schema.json").read_bytes())
    section, name = part.split("/")
    shared = {key: schema[key] for key in ("$schema", "definitions")}
    return fastjsonschema.compile(schema[section][name] | shared, use_default=False)
