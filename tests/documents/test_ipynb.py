import copy
import json
import random
import warnings

import nbformat
import pytest
from support.isolation import SHARED_SAMPLES

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.documents.ipynb.cells import new_cell
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.documents.ipynb.edits import apply_edits
from seshat_jupyter.documents.ipynb.operations import Edit

STREAM = {"name": "stdout", "output_type": "stream", "text": ["é\n", "b"]}


def notebook(minor=5):
    cells = [
        new_cell("markdown", ["# Café\n", "![](attachment:a)"])
        | {"attachments": {"a": {"image/png": "AAAA"}}},
        new_cell("code", ["x = 1"]) | {"outputs": [STREAM], "execution_count": 3},
        new_cell("code", "y = '}]'") | {"metadata": {"z": 1.0, "tags": ["keep"]}},
    ]
    for n, cell in enumerate(cells):
        cell["id"] = f"id{n}"
        if minor < 5:
            del cell["id"]
    return {"metadata": {"mine": [1]}, "nbformat": 4, "nbformat_minor": minor, "cells": cells}


def parse(value):
    return Document.parse(json.dumps(value, indent=1).encode(), "a.ipynb")


def valid(content):
    with warnings.catch_warnings(action="error"):
        try:
            nbformat.validate(json.loads(content))
        except Exception:
            return False
    return True


STYLES = {
    "jupyter": lambda nb: json.dumps(nb, indent=1, ensure_ascii=False, sort_keys=True).encode(),
    "colab": lambda nb: json.dumps(nb, indent=2).encode() + b"\n",
    "tabs": lambda nb: json.dumps(nb, indent="\t").encode(),
    "one line": lambda nb: json.dumps(nb).encode(),
    "kaggle": lambda nb: json.dumps(nb, separators=(",", ":")).encode(),
    "windows": lambda nb: json.dumps(nb, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda nb: json.dumps(nb, indent=4).encode("utf-16"),
}


@pytest.mark.parametrize("minor", [2, 5])
@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_an_edit_gives_the_bytes_that_the_files_own_writer_would(style, minor):
    expected = notebook(minor)
    document = Document.parse(style(expected), "a.ipynb")
    assert document.render(copy.deepcopy(document.cells), document.metadata) == style(expected)
    edits = [Edit("replace", 1, "a\nb"), Edit("move", 2, to=0), Edit("insert", None, "c")]
    cells = apply_edits(document, edits)
    first, second, third = expected["cells"]
    second |= {"source": ["a\n", "b"], "outputs": [], "execution_count": None}
    added = {k: v for k, v in sorted(cells[-1].items()) if k != "id" or minor == 5}
    expected["cells"] = [third, first, second, added | {"source": ["c"]}]
    expected["metadata"]["new"] = {"a": 1}
    content = document.render(cells, expected["metadata"])
    assert content == style(expected) and valid(content)


def test_random_edits_agree_with_a_plain_list():
    chance = random.Random(7)
    content, sources = b"", []
    for step in range(200):
        document = Document.parse(content, "a.ipynb")
        mode = chance.choice(["insert", "replace", "delete", "move"]) if sources else "insert"
        text = f"{step}" + "".join(chance.choices('a\n\r"\\}],é😀\u2028', k=6))
        at = chance.randrange(len(sources)) if sources else None
        edit = Edit(mode, at, text if mode in ("insert", "replace") else None)
        if mode == "move":
            sources.append(sources.pop(at))
        else:
            sources[at or 0 : (at or 0) + (mode != "insert")] = [text] * (mode != "delete")
        content = document.render(apply_edits(document, [edit]))
        saved = json.loads(content)
        assert ["".join(cell["source"]) for cell in saved["cells"]] == sources
        assert content.decode() == json.dumps(saved, indent=1, ensure_ascii=False) + "\n"
    assert valid(content)


def test_missing_and_duplicate_ids_get_handles_that_last():
    broken = notebook()
    del broken["cells"][0]["id"]
    broken["cells"][2]["id"] = "id1"
    document = parse(broken)
    assert document.handles == parse(broken).handles and len(set(document.handles)) == 3
    edits = [Edit("replace", handle, "new") for handle in document.handles]
    content = document.render(apply_edits(document, edits))
    assert Document.parse(content, "a").handles == document.handles and valid(content)


def test_new_outputs_are_sanitised_and_validated():
    document = parse(notebook())
    document.cells[1]["outputs"] = [STREAM | {"text": "a\n\udcc3"}]
    saved = json.loads(document.render(document.cells))
    assert saved["cells"][1]["outputs"][0]["text"] == ["a\n", "\ufffd"]
    with pytest.raises(ToolError, match=r"metadata of a\.ipynb would be invalid"):
        document.render(document.cells, {"kernelspec": {}})
    document.cells[1]["outputs"] = [STREAM | {"transient": {}}]
    with pytest.raises(ToolError, match=r"Cell 2 of a\.ipynb would be invalid"):
        document.render(document.cells)


def test_a_file_cut_anywhere_is_called_truncated():
    content = STYLES["jupyter"](notebook())
    for end in range(1, len(content)):
        with pytest.raises(ToolError, match="truncated"):
            Document.parse(content[:end], "a.ipynb")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n<<<<<<< HEAD\n"a": 1\n=======\n>>>>>>> b\n}', "merge conflict at line 2"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"<html>", "not JSON"),
        (b'{"a": "caf\xe9 au lait"}', "not UTF-8"),
        (b'{"a": 1 "b": 2}', "invalid at line 1, column 9"),
        (b"[]", "not a notebook"),
        (b'{"nbformat": 9}', "format 9"),
        (b'{"nbformat": 4}', "no list of cells"),
        (b'{"nbformat": 4, "cells": [3]}', "cell 1 has no cell_type"),
    ],
)
def test_bad_files_are_refused_with_their_cause(content, cause):
    with pytest.raises(ToolError, match=cause):
        Document.parse(content, "a.ipynb")


def test_an_old_format_opens_for_reading_only():
    cell = {"cell_type": "code", "input": ["a\n", "b"], "outputs": [], "language": "python"}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    document = parse(old)
    assert document.cells[0]["source"] == "a\nb" and document.handles == parse(old).handles
    with pytest.raises(ToolError, match="nbconvert"):
        document.render([])


@pytest.mark.skipif(not SHARED_SAMPLES.is_dir(), reason="needs the shared samples")
def test_editing_a_real_notebook_changes_one_cells_bytes():
    edited = 0
    for path in SHARED_SAMPLES.rglob("*.ipynb"):
        content = path.read_bytes()
        original = json.loads(content)
        if original.get("nbformat") != 4 or not original["cells"] or not valid(content):
            continue
        document, index = Document.parse(content, path.name), len(original["cells"]) // 2
        new = document.render(apply_edits(document, [Edit("replace", index, "edited")]))
        text, decoder = content.decode(), json.JSONDecoder()
        end = text.index("[", text.index('"cells"'))
        for _ in range(index + 1):
            start = text.index("{", end)
            end = decoder.raw_decode(text, start)[1]
        cell, new_end = decoder.raw_decode(new.decode(), start)
        assert new.decode()[:start] + new.decode()[new_end:] == text[:start] + text[end:], path
        assert cell["source"] == ["edited"] and valid(new), path
        edited += 1
    assert edited >= 10
