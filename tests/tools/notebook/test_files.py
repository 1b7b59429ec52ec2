import base64
import copy
import io
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support.isolation import SHARED_SAMPLES
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter import Client, TurnError
from seshat_jupyter.documents.ipynb.cells import new_cell
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.testing import call, reply

NAME = "a.ipynb"
PATH = Path(NAME)


def code(source, *outputs):
    return new_cell("code", source) | {"outputs": list(outputs)}


def put(*cells):
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    PATH.write_bytes(Document.parse(b"", NAME).render(cells))
    return PATH.read_bytes()


def sources(path=PATH):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def printed(text):
    return {"output_type": "stream", "name": "stdout", "text": text}


def plot(data):
    return {"output_type": "display_data", "metadata": {}, "data": {"image/png": data}}


class Agent:
    def __init__(self, notebook=None, **options):
        self.client = type("Hosted", (Client,), {"_notebook": notebook})(**options)
        self.session = self.client.create_session()

    def __call__(self, verb, **arguments):
        return self.session.call_tool(f"notebook_{verb}", {"notebook_path": NAME} | arguments)

    def ok(self, verb, **arguments):
        result = self(verb, **arguments)
        assert not result.is_error, result.text
        assert len(result.text) < 11_000
        return result.text


@pytest.fixture
def start(model):
    made = []
    yield lambda **options: made.append(Agent(**options)) or made[-1]
    for agent in made:
        agent.client.close()


@pytest.fixture
def agent(start):
    return start()


def test_create_makes_parents_and_never_overwrites(agent):
    agent.ok(
        "create", notebook_path="x/b.ipynb", cells=[{"source": "1"}], kernel="ir", language="R"
    )
    assert "kernel ir, language R, format 4.5" in agent.ok("read", notebook_path="x/b.ipynb")
    assert "already exists" in agent("create", notebook_path="x/b.ipynb").text
    assert sources(Path("x/b.ipynb")) == ["1"]
    agent.session.undo()
    assert not Path("x/b.ipynb").exists()


def test_inserts_keep_their_order_and_report_their_ids(agent):
    said = [agent.ok("edit", edit_mode="insert", new_source=text) for text in "ABC"]
    first = json.loads(PATH.read_bytes())["cells"][0]["id"]
    assert "Inserted cell 1 (" in said[0] and f"index=0 id={first}." in said[0]
    after = {"edit_mode": "insert", "cell_id": first, "position": "after"}
    ops = [after | {"new_source": "D"}, after | {"new_source": "E"}]
    agent.ok("edit", ops=[*ops, {"edit_mode": "delete", "cell_id": "cell-1"}])
    assert sources() == ["A", "D", "E", "C"]


def test_replace_keeps_the_type_and_a_type_change_keeps_the_source(agent):
    put(new_cell("markdown", "a"), code("b", printed("1")))
    agent.ok("edit", ops=[{"cell_id": 0, "new_source": "z"}, {"cell_id": 1, "cell_type": "raw"}])
    cells = json.loads(PATH.read_bytes())["cells"]
    assert [cell["cell_type"] for cell in cells] == ["markdown", "raw"]
    assert sources() == ["z", "b"] and "outputs" not in cells[1]


def test_write_keeps_metadata_and_unchanged_cells(agent):
    cells = [code("a", printed("1")), code("b")]
    PATH.write_bytes(Document.parse(b"", NAME).render(cells, {"mine": 1}))
    before = json.loads(PATH.read_bytes())
    agent.ok("write", cells=[{"source": "new"}, {"source": "a"}])
    after = json.loads(PATH.read_bytes())
    assert sources() == ["new", "a"]
    assert (after["metadata"], after["cells"][1]) == ({"mine": 1}, before["cells"][0])


@pytest.mark.parametrize(
    ("verb", "arguments", "cause"),
    [
        ("edit", {"new_source": "x"}, "Give the cell_id"),
        ("edit", {"cell_id": 0, "new_source": " "}, "empty"),
        (
            "edit",
            {"edit_mode": "insert", "cell_id": "nope", "new_source": "x"},
            "id or index 'nope'",
        ),
        ("edit", {"ops": [{"cell_id": 0, "new_source": "x"}, {"cell_id": 2}]}, "Operation 2"),
        ("edit", {"ops": [{"edit_mode": "delete", "cell_id": 0}] * 2}, "has deleted"),
        ("edit", {"ops": [{"mode": "insert", "cell_id": 0, "new_source": "x"}]}, "ops.0.mode"),
        ("write", {"cells": []}, "empty"),
        ("read", {"cells": [-1]}, "2 cells, and the first has index 0"),
        ("read", {"notebook_path": "a.py"}, ".ipynb"),
        ("read", {"notebook_path": "b.ipynb"}, "does not exist"),
        ("create", {"notebook_path": "../out.ipynb"}, "outside the workspace"),
    ],
)
def test_bad_calls_name_their_cause_and_change_nothing(agent, verb, arguments, cause):
    before = put("a", "b")
    result = agent(verb, **arguments)
    assert result.is_error and cause in result.text
    assert PATH.read_bytes() == before


def test_a_file_past_the_limit_is_refused(agent):
    with PATH.open("wb") as file:
        file.truncate(500_000_001)
    assert "limit of 500 MB" in agent("read").text


def test_a_stale_edit_is_refused_but_not_after_our_own_write_or_undo(agent):
    put("a")
    agent.ok("read")
    theirs = put("theirs", "a")
    assert "changed since" in agent("edit", cell_id=0, new_source="x").text
    assert "changed since" in agent("write", cells=[{"source": "x"}]).text
    agent.ok("read")
    agent.ok("edit", cell_id=1, new_source="x")
    agent.ok("edit", cell_id=1, new_source="y")
    assert [agent.session.undo().restored for _ in range(2)] == [(NAME,)] * 2
    assert PATH.read_bytes() == theirs
    agent.ok("edit", cell_id=1, new_source="z")
    put("later")
    with pytest.raises(TurnError, match=r"changed a\.ipynb"):
        agent.session.undo()


@pytest.mark.parametrize("meanwhile", [False, True])
def test_the_card_is_a_cell_diff_and_only_that_is_written(start, model, meanwhile):
    put("keep", code("a\nb", printed("1")))
    cards = []

    def approve(request):
        cards.append(request.preview)
        return bool(not meanwhile or put("theirs"))

    model.add(call("notebook_edit", notebook_path=NAME, cell_id="1", new_source="a\nc"), "Done.")
    start(on_approval=approve).session.submit_message("go")
    assert [(card.language, card.text.split("\n")[2:]) for card in cards] == [
        ("diff", ["@@ replaced cell 2 (a), code, removing 1 output @@", " a", "-b", "+c"])
    ]
    assert sources() == (["theirs"] if meanwhile else ["keep", "a\nc"])
    assert ("changed since" in results(model)[0]) == meanwhile


def test_errors_and_images_are_shown(agent):
    Image.new("RGB", (9000, 20)).save(buffer := io.BytesIO(), "PNG")
    error = {"output_type": "error", "ename": "KeyError", "evalue": "'k'"}
    wrapped = base64.encodebytes(buffer.getvalue()).decode()
    put(code("a", error | {"traceback": ["\x1b[31mline 1"]}), code("b", plot(wrapped), plot("!")))
    result = agent("read")
    assert "line 1\nKeyError: 'k'" in result.text and "\x1b" not in result.text
    assert "cell 2 is damaged" in result.text and wrapped[:20] not in result.text
    [image] = result.images
    assert Image.open(io.BytesIO(base64.b64decode(image.data))).width == 1568
    assert "KeyError" not in agent.ok("read", include_outputs=False)


def test_a_long_notebook_gives_an_outline_then_ranges_and_offsets(agent):
    long = "".join(f"v{n} = {n}\n" for n in range(1000))
    cells = [code(f"x{n} = 1", printed("row\n" * 900)) for n in range(400)]
    put(*cells, new_cell("markdown", "## Results"), long)
    outline = agent.ok("read")
    assert (
        "Cell 401, markdown index=400" in outline
        and "## Results" in outline
        and "row" not in outline
    )
    page = agent.ok("read", cells=["10-"])
    assert "x10 = 1" in page and "left out" in page and "Go on from index 16" in page
    assert "offset=7000" in agent.ok("read", cells=[401])
    assert agent.ok("read", cells=[401], offset=7000).endswith(long[7000:])


def test_a_secret_is_redacted_before_it_can_be_cut(agent):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    put("x" * 6_984 + " " + secret)
    assert secret[:12] not in agent.ok("read")


def test_schema_privacy_gives_structure_and_no_values(start, model):
    put(new_cell("markdown", "# ZQX1"), code("who = 'ZQX2'  # ZQX3", printed("ZQX4"), plot("AA")))
    model.add(
        reply(
            call("notebook_read", notebook_path=NAME),
            call("notebook_edit", notebook_path=NAME, cell_id=1, new_source="pass"),
            call("notebook_edit", notebook_path=NAME, cell_id=7, new_source="pass"),
        ),
        "Done.",
    )
    start(privacy="schema", permission_mode="bypass").session.submit_message("go")
    read, edited, failed = results(model)
    assert (
        "who = ..." in read and "Replaced cell 2, index=1" in edited and "id or index '7'" in failed
    )
    assert b"ZQX" not in model.requests[-1].raw


class Editor:
    """Both the open notebook and its bridge."""

    def __init__(self):
        self.path, self.bridge, self.saved = PATH.resolve(), self, put("saved")
        self.cells = [code(source) for source in ("a", "b", "c", "%agent go")]

    def is_at(self, path, cell_ids):
        return path == self.path

    def read(self):
        return json.loads(self.saved) | {"cells": copy.deepcopy(self.cells)}

    def replace_cells(self, before, after):
        assert before == self.cells
        self.cells = copy.deepcopy(after)

    @property
    def sources(self):
        return [cell["source"] for cell in self.cells]


def test_the_host_is_edited_through_its_bridge_and_undo_spares_later_cells(start):
    editor = Editor()
    agent = start(notebook=editor)
    assert "%agent go" in agent.ok("read")
    editor.cells[3]["outputs"] = [printed("working")]
    ops = [
        {"cell_id": 0, "new_source": "A"},
        {"edit_mode": "delete", "cell_id": 1},
        {"edit_mode": "move", "cell_id": 2},
        {"edit_mode": "insert", "new_source": "new"},
    ]
    agent.ok("edit", ops=ops)
    assert editor.sources == ["A", "%agent go", "c", "new"]
    editor.cells.append(code("%agent_undo"))
    agent.session.undo()
    assert editor.sources == ["a", "b", "c", "%agent go", "%agent_undo"]
    agent.session.redo()
    assert editor.sources == ["A", "%agent go", "c", "new", "%agent_undo"]
    editor.cells[0]["source"] = "the person's"
    with pytest.raises(TurnError, match="cells of"):
        agent.session.undo()
    assert PATH.read_bytes() == editor.saved


def test_a_real_kernel_proposes_a_cell_and_never_writes_its_own_notebook(model, monkeypatch):
    before = put("x = 1")
    monkeypatch.setenv("JPY_SESSION_NAME", str(PATH.resolve()))
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    calls = [
        call("notebook_read", notebook_path=NAME),
        call("notebook_edit", notebook_path=NAME, cell_id=0, new_source="x = 2"),
        call("notebook_edit", notebook_path=NAME, cell_id=0, edit_mode="delete"),
        call("notebook_write", notebook_path=NAME, cells=[{"source": "y"}]),
    ]
    model.add(reply(*calls), "Done.")
    with Kernel() as kernel:
        cell = kernel.run("%agent go")
    read, replaced, deleted, written = results(model)
    assert "last saved" in read and "Proposed" in replaced
    assert "by hand" in deleted and "nothing was written" in written
    assert [(p["text"], p["replace"]) for p in cell.reply["payload"]] == [("x = 2", False)]
    assert PATH.read_bytes() == before


@pytest.mark.skipif(not SHARED_SAMPLES.is_dir(), reason="needs the shared samples")
def test_every_sample_is_read_or_refused_with_its_cause(agent):
    refused = set()
    for path in SHARED_SAMPLES.rglob("*.ipynb"):
        shutil.copyfile(path, PATH)
        if (result := agent("read")).is_error:
            assert "old format 3, and cannot be converted" in result.text, path
            refused.add(path.stem)
        elif ": 0 cells" not in agent.ok("read"):
            assert " index=0 " in agent.ok("read", cells=["0-"])
        assert PATH.read_bytes() == path.read_bytes()
    assert refused == {"test3_no_metadata", "test3_no_worksheets", "test3_worksheet_with_no_cells"}
