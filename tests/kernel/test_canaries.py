"""Marked secrets and cell values are planted, and then looked for in all that left or was kept."""

import re
from pathlib import Path

import pytest
from support.canaries import IMPORTS, planted
from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter.testing import call, reply

SECRET = rb"Zqx\d\d|c0ffee\d\d"
PEOPLE = "who,town,pay\nQVNAME1,QVTOWN1,7391046\nQVNAME2,QVTOWN2,73910461\n"
VALUE = rb"QVNAME|QVTOWN|7391046"
HOLDERS = """\
people = pd.read_csv("people.csv")
top = people.who[0]
raw_name = top.encode()
names = list(people.who)
pair = tuple(people.town)
towns = set(people.town)
pay = dict(zip(people.who, people.pay))
nested = [{"rows": people.values.tolist()}]
column, array, index = people.who, people.who.to_numpy(), pd.Index(people.town)
in_polars, in_arrow = pl.read_csv("people.csv"), pa.table({"who": names})
boxed = types.SimpleNamespace(best=top)
folder = __import__("pathlib").Path(top)"""


@pytest.fixture(autouse=True)
def notebook(model, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("work.ipynb").resolve()))


def python(code):
    return call("run_python", code=code)


def stored(home):
    """IPython's history holds what was typed, and is not ours."""
    files = [*home.rglob("*"), *Path.cwd().glob(".seshat/**/*")]
    return {str(f): f.read_bytes() for f in files if f.is_file() and "history.sqlite" not in f.name}


def leaks(pattern, model, files):
    texts = files | {f"request {n}": request.raw for n, request in enumerate(model.requests)}
    found = {}
    for place, text in texts.items():
        for match in re.finditer(pattern, text):
            found.setdefault(match[0], (place, text[max(0, match.start() - 70) : match.end() + 20]))
    return found


def ask(editor, model, prompt, *calls):
    model.add(*[reply(*calls)] * bool(calls), "Done.")
    cell = editor.add(f"%%agent\n{prompt}")
    assert cell.ok, cell.text
    return cell


@pytest.mark.timeout(300)
def test_no_secret_is_sent_or_stored(model, home, which):
    places = list(planted())
    Path("logins.csv").write_text('user,password\nann,Zqx90plain\n"b, c","Zqx91 x"\n')
    Path("old.env").write_text("DB_PASSWORD=Zqx92Summer\n")
    with Kernel(which) as kernel:
        editor = Editor(kernel)
        assert editor.add(IMPORTS).ok
        for start in range(0, len(places), 6):  # A prompt carries the last six cells.
            for cell, _, _ in places[start : start + 6]:
                assert (ran := editor.add(cell)).ok, ran.text
            ask(editor, model, f"hi {start}")
        names = [reader.split("[")[0].split(".")[0] for _, reader, _ in places]
        looks = [call("inspect_variable", name=name) for name in names if name.isidentifier()]
        ask(editor, model, "See @users @polar @ini @logins.csv", *looks, call("list_variables"))
        Path("note.txt").write_text("Zqx93Summer!x")
        steps = [
            "note = open('note.txt').read()",
            "pd.read_csv('logins.csv')",
            "users['password'] = users.password.str.strip() + ''; copied = pwd",
            "open('old.env', 'w').write(f'DB_PASSWORD={pwd}')",
            "int(pw)",
        ]
        ask(editor, model, "Work", call("read_file", path="old.env"), *map(python, steps))
        assert "pandas" in kernel.run("%agent_context").text
    with Kernel(which) as editor.kernel:
        assert all(cell.ok for cell in editor.run_all())
        for _, reader, mark in places:  # Each really holds its secret.
            assert mark in editor.kernel.value(f"str({reader})")
        shown = ask(editor, model, "Print", *(python(f"print({r})") for _, r, _ in places))
        assert shown.text.count("[REDACTED:") >= len(places)
    with Kernel(which) as editor.kernel:  # It has never seen the secrets.
        ask(editor, model, "And now?")
    assert b"hi 0" in model.requests[-1].raw

    files = stored(home)
    assert any(name.endswith("log.jsonl") for name in files)
    # A saved version is the file itself, byte for byte. Only what is noted about it is searched.
    versions = [
        name for name, content in files.items() if re.fullmatch(rb"DB_PASSWORD=\S+\n?", content)
    ]
    assert versions
    files = {name: content for name, content in files.items() if name not in versions}
    files["kept code"] = "\n".join(c for c in editor.cells if c.startswith("%%agent")).encode()
    files["output"] = str(shown.outputs).encode()
    assert b"read_csv('logins.csv')" in files["kept code"]
    assert leaks(SECRET, model, files) == {}


@pytest.mark.parametrize("small", [False, True])
def test_no_cell_value_is_sent_or_stored_unless_asked_for(model, home, monkeypatch, small):
    if small:
        monkeypatch.setenv("SESHAT_MODEL", "ollama:scripted")
        model.metadata["/api/show"]["model_info"]["general.parameter_count"] = 4 * 10**9
    Path("people.csv").write_text(PEOPLE)
    with Kernel() as kernel:
        editor = Editor(kernel)
        assert editor.add(f"{IMPORTS}\n{HOLDERS}").ok
        ask(editor, model, "hi", python("len(people)"))
    with Kernel() as editor.kernel:
        assert all(cell.ok for cell in editor.run_all())
        ask(editor, model, "again")
        sent = model.requests[-1].raw
        assert b"town (text)" in sent and (b"<kernel_state>" not in sent) == small
        assert leaks(VALUE, model, stored(home) | {"cells": str(editor.cells).encode()}) == {}
        ask(editor, model, "Describe @people")
    assert b"QVNAME1" in model.requests[-1].raw
