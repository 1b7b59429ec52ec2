"""The results file, from which a run resumes, and the summary of it."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.evaluation.questions import Question, read_lines
from seshat_jupyter.system.atomic_write import write_atomically

VERSION = 1
_FORMAT = "seshat-eval"


@dataclass(frozen=True, slots=True)
class Attempt:
    """What came of one question. `calls` holds each call's input and result."""

    answer: str = ""
    stop_reason: str = "end_turn"
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    calls: list[list[str]] = field(default_factory=list)


Marked = tuple[Question, Attempt]


class Results:
    """The attempts of one `setup`. One holds for as long as its question and table are the same."""

    def __init__(self, path: Path, setup: Mapping[str, object]) -> None:
        self._path = path
        self._header = {"format": _FORMAT, "version": VERSION, **setup}
        self._rows: dict[str, dict[str, object]] = {}
        self._attempts: dict[str, Attempt] = {}
        if path.exists():
            self._load()
        self._save()

    def get(self, question: Question) -> Attempt | None:
        current = self._rows.get(question.id, {}).get("digest") == _digest(question)
        return self._attempts[question.id] if current else None

    def add(self, question: Question, attempt: Attempt) -> None:
        marks = {"correct": question.is_answered_by(attempt.answer), "digest": _digest(question)}
        self._rows[question.id] = {"id": question.id, **marks, **asdict(attempt)}
        self._attempts[question.id] = attempt
        self._save()

    def _load(self) -> None:
        lines = read_lines(self._path)
        _, header = next(lines, ("", self._header))
        remedy = "Choose another file with --results."
        if header.get("format") != _FORMAT:
            raise ConfigError(f"{self._path} is not a results file. {remedy}")
        for name, value in self._header.items():
            if header.get(name) != value:
                raise ConfigError(
                    f"{self._path} was written with {name} {header.get(name)}, and this run has "
                    f"{value}. {remedy}"
                )
        for place, row in lines:
            try:
                self._attempts[row["id"]] = Attempt(**{n: row[n] for n in Attempt.__match_args__})
            except KeyError as missing:
                raise ConfigError(f"{place} has no {missing}. Delete that line.") from None
            self._rows[row["id"]] = row

    def _save(self) -> None:
        text = "".join(json.dumps(row) + "\n" for row in (self._header, *self._rows.values()))
        try:
            write_atomically(self._path, text.encode(), mode=0o644)
        except OSError as error:
            raise ConfigError(f"Cannot write {self._path}: {error.strerror}.") from None


def default_path(model: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", model)[-100:]
    return Path(f"seshat-eval-{name}.jsonl")


def _digest(question: Question) -> str:
    with question.table.open("rb") as table:
        digest = hashlib.file_digest(table, "sha256")
    digest.update(json.dumps(question.prompt).encode())
    return digest.hexdigest()[:16]


def summary(marked: Sequence[Marked]) -> str:
    attempts = [attempt for _, attempt in marked]
    total, right = len(marked), _right(marked)
    low, high = wilson_interval(right, total)
    rows = [("Accuracy", f"{_share(marked)}, 95% interval {low:.0%} to {high:.0%}")]
    for level in dict.fromkeys(question.level for question, _ in marked if question.level):
        rows.append((f"  {level}", _share([pair for pair in marked if pair[0].level == level])))
    steps, seconds = sum(a.steps for a in attempts), sum(a.seconds for a in attempts)
    read, written = sum(a.input_tokens for a in attempts), sum(a.output_tokens for a in attempts)
    costs = [attempt.cost for attempt in attempts if attempt.cost is not None]
    rows += [
        ("Unfinished", str(sum(attempt.stop_reason != "end_turn" for attempt in attempts))),
        ("Steps", f"{steps:,} ({steps / total:.1f} a question)"),
        ("Tokens", f"{read:,} in, {written:,} out"),
        ("Cost", f"${sum(costs):.4f}" if len(costs) == total else "unknown"),
        ("Time", f"{seconds:,.0f} s ({seconds / total:.1f} s a question)"),
    ]
    return "\n".join(f"{name:<11} {value}" for name, value in rows)


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    z = 1.96
    middle, spread = right + z * z / 2, z * math.sqrt(right * (total - right) / total + z * z / 4)
    return max(0.0, (middle - spread) / (total + z * z)), (middle + spread) / (total + z * z)


def _right(marked: Sequence[Marked]) -> int:
    return sum(question.is_answered_by(attempt.answer) for question, attempt in marked)


def _share(marked: Sequence[Marked]) -> str:
    return f"{_right(marked)} of {len(marked)} ({_right(marked) / len(marked):.0%})"
