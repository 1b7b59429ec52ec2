"""Notebooks as a person thinks of them: cells, not the JSON that holds them."""

import difflib
import re
from collections.abc import Iterator

from seshat_jupyter.core.text import cell_name, count, listed, shorten, strip_ansi
from seshat_jupyter.documents.ipynb.cells import Json, joined
from seshat_jupyter.documents.ipynb.document import Document

_MAX_OUTPUT_LINES = 12
_MAX_COMPARED_LINES = 2_000  # difflib is quadratic at worst.


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def notebook_diff(before: bytes, after: bytes, name: str) -> str:
    """Show what changed in the cells' sources, then briefly in their outputs."""
    old, new = Document.parse(before, name), Document.parse(after, name)
    origins = _origins(old.cells, new.cells)
    kept = [origin for origin in origins if origin is not None]
    blocks = difflib.SequenceMatcher(None, sorted(kept), kept, False).get_matching_blocks()
    stayed = {origin for _, start, size in blocks for origin in kept[start : start + size]}
    sources: list[str] = []
    outputs: list[str] = []
    for index in sorted(set(range(len(old.cells))) - set(kept)):
        sources += _source_diff(
            f"deleted old {_name(index, old.cells[index])}", old.cells[index], {}
        )
    for index, (cell, origin) in enumerate(zip(new.cells, origins, strict=True)):
        was, name = {} if origin is None else old.cells[origin], _name(index, cell)
        if origin is None:
            sources += _source_diff(f"added {name}", was, cell)
        elif origin not in stayed:
            sources += _source_diff(f"moved old cell {origin + 1} to {name}", was, cell)
        elif _content(was) != _content(cell):
            sources += _source_diff(f"changed {name}", was, cell)
        if origin is not None and (parts := _other_parts(was, cell)):
            sources.append(f"@@ {name}: changed {listed(parts)} @@")
        outputs += _output_diff(name, was, cell)
    if before and after and (keys := _changed_keys(old.metadata, new.metadata)):
        outputs.append(f"@@ notebook metadata: changed {listed(keys)} @@")
    return (
        "\n".join(sources + outputs) or "No source or output differs: only counts, ids or layout."
    )


def _name(index: int, cell: Json) -> str:
    return cell_name(index + 1, cell["source"])


def _content(cell: Json) -> tuple[str, str]:
    return cell["cell_type"], cell["source"]


def _origins(old: list[Json], new: list[Json]) -> list[int | None]:
    """Pair cells by id, by content, then by likeness: ids are often missing or made anew."""
    found: list[int | None] = [None] * len(new)
    for clue in (
        lambda cell: cell.get("id") and repr((cell["id"], _content(cell))),
        _content,
        lambda cell: cell.get("id") and repr(cell["id"]),
    ):
        free: dict[object, list[int]] = {}
        for index in sorted(set(range(len(old))) - set(found), reverse=True):
            free.setdefault(clue(old[index]), []).append(index)
        for position, cell in enumerate(new):
            if found[position] is None and (key := clue(cell)) and free.get(key):
                found[position] = free[key].pop()
    unpaired, last = sorted(set(range(len(old))) - set(found)), -1
    for position, cell in enumerate(new):
        if (origin := found[position]) is None:
            near = [index for index in unpaired if index > last][:5]
            origin = next((index for index in near if _alike(old[index], cell)), None)
            if origin is not None:
                unpaired.remove(origin)
        found[position], last = origin, last if origin is None else origin
    return found


def _alike(one: Json, other: Json) -> bool:
    before, after = (re.findall(r"\w+|\S", cell["source"][:2_000]) for cell in (one, other))
    return difflib.SequenceMatcher(None, before, after).ratio() >= 0.5


def _line_diff(before: list[str], after: list[str], context: int) -> Iterator[str]:
    if max(len(before), len(after)) > _MAX_COMPARED_LINES:
        yield f" [Too long to compare: {len(before):,} lines before, {len(after):,} after.]"
        return
    for line in list(difflib.unified_diff(before, after, n=context, lineterm=""))[3:]:
        yield " …" if line.startswith("@@") else line


def _source_diff(title: str, old: Json, new: Json) -> list[str]:
    kinds = " → ".join(dict.fromkeys(cell["cell_type"] for cell in (old, new) if cell))
    before, after = (_without_data(c["source"]).split("\n") if c else [] for c in (old, new))
    body = [f" {line}" for line in after[:2]] if before == after else _line_diff(before, after, 3)
    return [f"@@ {title}, {kinds} @@", *body]


def _without_data(text: str) -> str:
    return re.sub(r";base64,[A-Za-z0-9+/=]{200,}", ";base64,[left out]", text)


def _changed_keys(old: Json, new: Json) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def _other_parts(old: Json, new: Json) -> list[str]:
    before, after = (m if isinstance(m := c.get("metadata"), dict) else {} for c in (old, new))
    timings = ("execution", "ExecuteTime")  # They change at every run.
    keys = [f"metadata.{key}" for key in _changed_keys(before, after) if key not in timings]
    return keys + ["attachments"] * ((old.get("attachments") or 0) != (new.get("attachments") or 0))


def _outputs(cell: Json) -> list[Json]:
    found = cell.get("outputs")
    return [
        {key: joined(value) for key, value in output.items() if key != "execution_count"}
        for output in (found if isinstance(found, list) else ())
        if isinstance(output, dict)
    ]


def _output_lines(output: Json) -> list[str]:
    if output.get("output_type") == "error":
        return [f"{output.get('ename')}: {output.get('evalue')}"]
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    if picture := next((kind for kind in data if kind.startswith("image/")), None):
        return [f"[{picture}]"]
    text = joined(data.get("text/plain", output.get("text", f"[{', '.join(data)}]")))
    return strip_ansi(str(text)).rstrip().split("\n")


def _output_diff(name: str, old: Json, new: Json) -> list[str]:
    before, after = _outputs(old), _outputs(new)
    if before == after:
        return []
    if not after:
        return [f"@@ {name}: cleared {count(len(before), 'output')} @@"]
    was, now = ([line for o in each for line in _output_lines(o)] for each in (before, after))
    lines = [line[0] + line[1:200] for line in _line_diff(was, now, 0)]
    if len(lines) > _MAX_OUTPUT_LINES:
        lines[_MAX_OUTPUT_LINES:] = [f" … {count(len(lines) - _MAX_OUTPUT_LINES, 'more line')}"]
    same = f" {shorten(' '.join(now), 80)} (same text; the picture or rich form differs)"
    return [f"@@ {name}: {'changed' if before else 'new'} output @@", *(lines or [same])]


def source_lines(text: str) -> dict[int, int]:
    """Map the lines of a notebook's file that hold source, from 1, to the index of their cell.

    It knows the layout that every notebook editor writes: one line of source to a line.
    """
    lines = text.split("\n")
    first = next((n for n, line in enumerate(lines) if line.strip() == '"cells": ['), None)
    if first is None:
        return {}
    step = lines[first].partition('"')[0]
    found, cell, inside = {}, -1, False
    for number, line in enumerate((line.rstrip() for line in lines[first + 1 :]), first + 2):
        if line.startswith(f"{step}]"):
            break
        cell += line == f"{step * 2}{{"
        if inside and line.lstrip().startswith('"'):
            found[number] = cell
        else:
            inside = line == f'{step * 3}"source": ['
    return found
