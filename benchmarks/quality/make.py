"""Writes questions.jsonl, labels.jsonl and split.json. Every label is computed by code."""

import json
import random
import runpy
from functools import partial
from itertools import groupby
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
QUESTIONS, LABELS = [], []


def ask(file_name, level, question, constraints, **answers):
    id = len(QUESTIONS) + 1
    kinds = {key: "name" if isinstance(v, str) else "number" for key, v in answers.items()}
    form = " ".join(f"@{key}[{kind}]" for key, kind in kinds.items())
    text = {"question": question, "constraints": constraints, "format": form}
    QUESTIONS.append({"id": id, **text, "file_name": file_name, "level": level})
    pairs = [[k, f"{v:.2f}" if isinstance(v, float) else str(v)] for k, v in answers.items()]
    LABELS.append({"id": id, "common_answers": pairs})


def add(module):
    """Add a module's questions, and deal those of each table and level into two equal halves."""
    first = len(QUESTIONS)
    for table in runpy.run_path(str(HERE / module))["TABLES"]:
        name = f"{table.__name__}.csv"
        table(pd.read_csv(HERE / "tables" / name), partial(ask, name))
    tuning, held_out, chance = [], [], random.Random(0)
    for _, group in groupby(QUESTIONS[first:], lambda q: (q["file_name"], q["level"])):
        ids = [question["id"] for question in group]
        drawn = chance.sample(ids, len(ids) // 2)
        for id in ids:
            (tuning if id in drawn else held_out).append(id)
    return tuning, held_out


def files():
    halves = (*add("tidy.py"), *add("untidy.py"))
    split = dict(zip(("tidy-tuning", "tidy-held-out", "tuning", "held-out"), halves, strict=True))
    rows = {"questions.jsonl": QUESTIONS, "labels.jsonl": LABELS, "split.json": [split]}
    return {name: "".join(json.dumps(row) + "\n" for row in rows[name]) for name in rows}


if __name__ == "__main__":
    for name, text in files().items():
        (HERE / name).write_text(text)
