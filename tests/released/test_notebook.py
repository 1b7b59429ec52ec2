from pathlib import Path

import nbformat
import pytest
from support.kernels import Kernel
from support.notebooks import Editor
from support.requests import everything_sent

from seshat_jupyter.store.kept import is_undone, mark_undone, split_cell
from seshat_jupyter.testing import call


@pytest.fixture
def cells():
    return [cell.source for cell in nbformat.read("work.ipynb", as_version=4).cells]


def split(cell):
    return split_cell(cell.partition("\n")[2])


def test_every_block_is_read_whole(cells):
    read = [split(cell) for cell in cells[1:]]
    assert [(prompt, block.answer, len(block.code.splitlines())) for prompt, block in read] == [
        ("Drop the first row,\nand sum it.", "It is 9.\n\n- Zoë 売上", 3),
        ("Fail halfway.", "Partly done.", 6),
        ("Write it down.", "Written.", 2),
        ("Plot it.", "Plotted.", 4),
        ("Just talk.", "No code.", 0),
        ("Add one.", "Added.", 1),
    ]
    for cell, (prompt, block) in zip(cells[1:], read, strict=True):
        assert block.answers(prompt) and f"\n{block.code}" in cell


def test_the_undone_block_is_known_in_its_own_cell(cells):
    blocks = {f"c{n}": split(cell)[1] for n, cell in enumerate(cells) if n}

    def undone():
        return [id for id, block in blocks.items() if is_undone(block, id)]

    assert undone() == ["c6"] and not is_undone(blocks["c6"], "another")
    mark_undone(blocks["c1"], "c1", True)
    assert undone() == ["c1", "c6"]


def test_it_replays_resumes_and_asks_again(cells, store, model, monkeypatch):
    path, record = Path("work.ipynb").resolve(), store / "notebooks.json"
    record.write_text(record.read_text().replace("/home/ada/project/work.ipynb", path.as_posix()))
    monkeypatch.setenv("JPY_SESSION_NAME", str(path))
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    with Kernel() as kernel:
        editor = Editor(kernel)
        replayed = [editor.add(cell) for cell in cells[:-1]]
        assert all(cell.ok and "Stale" not in cell.text for cell in replayed)
        assert editor.cells == cells[:-1] and not model.requests
        state = kernel.value("[df.a.tolist(), items, n, written, quiet, said.text]")
        assert state == [[2, 3, 4], [1], 1, True, 5, "It is 9.\n\n- Zoë 売上"]
        assert "1 [1]" in replayed[2].text and "No code." in replayed[5].text
        assert sum("image/png" in data for data in replayed[4].displays) == 1
        assert not Path("report.txt").exists()

        model.add(call("run_python", code="df = df + 2"), "Added two.")
        assert editor.add(cells[-1]).ok
        assert split(editor.cells[-1])[1].code == "df = df + 2"
        assert kernel.value("df.a.tolist()") == [4, 5, 6]
        # Only the saved conversation has this step, which was never kept.
        assert "df.nope" in everything_sent(model)
