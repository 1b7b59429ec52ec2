"""Reads a folder of questions in the layout of InfiAgent-DABench, and marks answers."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import listed
from seshat_jupyter.system.decoding import decode

# One level of brackets may nest, for an answer that is a list.
_ANSWER = re.compile(r"@(\w+)\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    prompt: str
    table: Path
    level: str
    expected: dict[str, str]

    def is_answered_by(self, text: str) -> bool:
        """Every value must be right. Where a name is given twice, the last counts."""
        given = dict(_ANSWER.findall(text))
        return all(name in given and _same(given[name], v) for name, v in self.expected.items())


def _same(given: str, expected: str) -> bool:
    given, expected = (text.strip().strip("'\"").casefold() for text in (given, expected))
    try:
        return given == expected or abs(float(given) - float(expected)) < 1e-6
    except ValueError:
        return False


def read_questions(folder: Path, ids: Sequence[str] = ()) -> list[Question]:
    """Return the folder's questions, or those with these `ids`, having checked all they need."""
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder.")
    asked = _by_id(_only(folder, "*questions.jsonl"), "question", "file_name")
    labels = _by_id(_only(folder, "*labels.jsonl"), "common_answers")
    tables = _only(folder, "*tables")
    if unknown := [id for id in ids if id not in asked]:
        raise ConfigError(f"{folder} has no question with the id {listed(unknown)}.")
    if not asked:
        raise ConfigError(f"{folder} has no questions.")
    return [_question(id, asked[id], labels, tables) for id in dict.fromkeys(ids or asked)]


def _question(id: str, row: dict[str, Any], labels: dict[str, Any], tables: Path) -> Question:
    name = str(row["file_name"])
    if Path(name).name != name or not (tables / name).is_file():
        raise ConfigError(f"Question {id} is about {name!r}, which is not a file in {tables}.")
    pairs = labels.get(id, {}).get("common_answers")
    if not (
        pairs and isinstance(pairs, list) and all(type(p) is list and len(p) == 2 for p in pairs)
    ):
        raise ConfigError(f'Question {id} needs a label with common_answers: [["name", "value"]].')
    form = row.get("format") and f"Answer in this format: {row['format']}"
    parts = (row["question"], row.get("constraints"), form)
    prompt = "\n".join(str(part).strip() for part in parts if part)
    expected = {str(name): str(value) for name, value in pairs}
    return Question(id, prompt, (tables / name).absolute(), str(row.get("level") or ""), expected)


def _only(folder: Path, pattern: str) -> Path:
    found = sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
    if len(found) != 1:
        has = listed([path.name for path in found]) or "none"
        raise ConfigError(f"{folder} must hold exactly one {pattern}, and it has {has}.")
    return found[0]


def _by_id(path: Path, *needed: str) -> dict[str, dict[str, Any]]:
    rows = {}
    for place, row in read_lines(path):
        if missing := [name for name in ("id", *needed) if row.get(name) in (None, "")]:
            raise ConfigError(f"{place} has no {listed(missing)}.")
        if str(row["id"]) in rows:
            raise ConfigError(f"{place} repeats the id {row['id']}.")
        rows[str(row["id"])] = row
    return rows


def read_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object of a JSON Lines file, after words that say where it is."""
    try:
        text = decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None
    if text is None:
        raise ConfigError(f"Cannot read {path}: it is not a text file.")
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise ConfigError(f"Line {number} of {path} is not a JSON object.")
        yield f"Line {number} of {path}", row
