import shutil
from pathlib import Path

import nbformat
import pytest

from seshat_jupyter.store.notebook_links import Notebook, conversation_of, link


def write(name, *sources):
    Path(name).parent.mkdir(exist_ok=True)
    cells = list(map(nbformat.v4.new_code_cell, sources))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), name)


def at(name):
    return Notebook.at(Path(name).absolute())


@pytest.fixture
def talk(open_session, model):
    def in_notebook(name):
        model.add("Hello.")
        (session := open_session()).submit_message("Hi.")
        link(at(name), session.id, None)
        return session.id

    return in_notebook


@pytest.mark.parametrize("sources", [["x = 1"], []])
@pytest.mark.parametrize("target", ["first.ipynb", "below/first.ipynb"])
def test_it_follows_a_move_and_leaves_the_old_name_free(talk, sources, target):
    write("Untitled.ipynb", *sources)
    id = talk("Untitled.ipynb")
    Path("below").mkdir()
    Path("Untitled.ipynb").rename(target)
    write("Untitled.ipynb", *sources)
    assert conversation_of(at("Untitled.ipynb")) is None
    other = talk("Untitled.ipynb")
    assert (conversation_of(at(target)), conversation_of(at("Untitled.ipynb"))) == (id, other)


def test_it_survives_an_edit_that_replaces_the_file(talk):
    write("a.ipynb", "x = 1")
    id = talk("a.ipynb")
    Path("new").write_text(Path("a.ipynb").read_text().replace("x = 1", "x = 2"))
    Path("new").replace("a.ipynb")
    assert conversation_of(at("a.ipynb")) == id


def test_a_copy_starts_empty_even_after_the_original_is_renamed(talk):
    write("a.ipynb", "x = 1")
    id = talk("a.ipynb")
    shutil.copy2("a.ipynb", "copy.ipynb")
    assert conversation_of(at("copy.ipynb")) is None
    Path("a.ipynb").rename("b.ipynb")
    assert (conversation_of(at("copy.ipynb")), conversation_of(at("b.ipynb"))) == (None, id)


def test_a_new_notebook_does_not_inherit_from_a_deleted_one(talk):
    write("a.ipynb", "x = 1")
    talk("a.ipynb")
    Path("a.ipynb").unlink()
    write("a.ipynb", "x = 1")
    assert conversation_of(at("a.ipynb")) is None


def test_a_kernel_that_has_not_heard_of_the_rename_does_not_lose_the_file(talk):
    write("Untitled.ipynb", "x = 1")
    id = talk("Untitled.ipynb")
    Path("Untitled.ipynb").rename("first.ipynb")
    link(at("Untitled.ipynb"), id, id)
    write("Untitled.ipynb", "y = 2")
    assert (conversation_of(at("first.ipynb")), conversation_of(at("Untitled.ipynb"))) == (id, None)
