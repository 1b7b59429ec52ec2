"""Notebooks made of random moves run again to the same values, or the person is told."""

import os
import random
import re

import pytest
from kernel.run_all.scripts import LOAD, RESTART, run, turn
from support.notebooks import Editor

START = f"""{LOAD}
import numpy as np, pricing
from pathlib import Path
alias, items, array, table = df, [], np.zeros(3), {{}}
def grow(): items.append(0)
pricing.set_vat(0.1)
Path('log.txt').write_text('')"""
EDITS = [
    "df['price'] = df.price * 2 + {n}",
    "df.loc[df.index[0], 'price'] = {n}",
    "df = df.sort_values('price', ascending=False)",
    "alias = df",
    "alias['c{n}'] = {n}",
    "items.append({n})",
    "grow()\nlen(items)",
    "array[{n} % 3] += 1",
    "table['k{n}'] = list(items)",
    "table['sum'] = int(df.price.sum())",
    "pricing.set_vat({n})",
    "items.append(pricing.gross({n}))",
    "with open('log.txt', 'a') as log: log.write('{n} ')",
    "table['log'] = Path('log.txt').read_text()",
    "print(items)",
]
FAILURES = ["items.append(1); df.nope", "for k in [1, 0]:\n    items.append({n} // k)"]
STATE = (
    "[df.to_dict('split'), alias.to_dict('split'), alias is df, items, array.tolist(), table,"
    " pricing.VAT, Path('log.txt').read_text()]"
)


def random_notebook(kernel, model, seed):
    """Return whether the person was told that a cell is out of date."""
    chance, editor, shown = random.Random(seed), Editor(kernel), {}

    def code(choices):
        return chance.choice(choices).format(n=chance.randint(0, 99))

    def ask(index, *change):
        kinds = [{}, {}, {}, {"scratch": True}, {"replace": True}]
        count = chance.randint(1, 3)
        model.add(
            *turn(*(run(code(EDITS + FAILURES), **chance.choice(kinds)) for _ in range(count)))
        )
        shown[index] = editor.run(index, *change)
        if "cannot be taken back. The model was not asked" in shown[index].text:
            shown[index] = editor.run(index)
        assert shown[index].ok, (seed, editor.cells, shown[index].text)

    kernel.run(RESTART)
    editor.add(START)
    for number in range(chance.randint(2, 6)):
        agents = [n for n, cell in enumerate(editor.cells) if cell.startswith("%%agent")]
        match chance.choice(["person", "agent", "agent", "undo", "again", "again", "restart"]):
            case "person":
                editor.add(code(EDITS))
            case "again" if agents:
                ask(chance.choice(agents), ("seed", "again seed"))
            case "restart":
                kernel.run(RESTART)
                shown.clear()
                editor.run_all()
            case move:
                before = kernel.value(STATE)
                editor.cells.append(f"%%agent\nseed {seed} turn {number}")
                ask(len(editor.cells) - 1)
                if move == "undo":
                    assert kernel.run("%agent_undo").ok and kernel.value(STATE) == before, seed
                    assert kernel.run("%agent_redo").ok
    live, requests = kernel.value(STATE), len(model.requests)
    told = any(
        re.search("out of date|Run All|starts from there", cell.text) for cell in shown.values()
    )
    kernel.run(RESTART)
    replayed = editor.run_all()
    assert all(cell.ok for cell in replayed) and len(model.requests) == requests, seed
    if not told:
        assert kernel.value(STATE) == live, (seed, editor.cells)
    model.requests.clear()
    return told


@pytest.mark.timeout(0)
def test_random_notebooks_run_again_to_the_same_values_or_say_what_is_out_of_date(editor, model):
    first, count = int(os.environ.get("NOTEBOOK_SEED", 0)), int(os.environ.get("NOTEBOOKS", 20))
    told = sum(random_notebook(editor.kernel, model, seed) for seed in range(first, first + count))
    print(f"{told} of {count} notebooks had a cell that was said to be out of date")
    assert told <= count / 2
