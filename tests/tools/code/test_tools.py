import copy
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support.requests import results

from seshat_jupyter import Client
from seshat_jupyter.testing import call

SHOP = {
    "shop/__init__.py": "",
    "shop/prices.py": (
        b"\xef\xbb\xbfdef net(gross, rate=0.25):\r\n    return gross / (1 + rate)\r\n\r\n\r\n"
        b"def total(prices):\r\n    result = 0\r\n    for price in prices:\r\n"
        b"        result += net(price)\r\n    return result"
    ),
    "old.py": b"# coding: latin-1\nfrom shop.prices import total\nx = '\xe9', total([])\n",
    "test_shop.py": (
        "from shop import prices\ndef test_total():\n    assert prices.total([5, 10]) == 12\n"
    ),
    "n.ipynb": ["from shop.prices import total", "%time total([31337])"],
}
RENAME = {"operation": "rename", "old_name": "total", "new_name": "net_total"}


def contents():
    return {name: Path(name).read_bytes() for name in SHOP}


def ok(session, name, **arguments):
    result = session.call_tool(name, arguments)
    assert not result.is_error, result.text
    return result.text


def refused(session, name, **arguments):
    result = session.call_tool(name, arguments)
    assert result.is_error, result.text
    return result.text


def test_a_refactored_project_passes_its_tests_and_keeps_its_bytes(session, put):
    put(SHOP)
    before = contents()
    assert "6 places in 4 files" in ok(session, "refactor", **RENAME)
    assert contents() == {
        name: text.replace(b"total(", b"net_total(")
        .replace(b"import total", b"import net_total")
        .replace(b"test_net_total", b"test_total")
        for name, text in before.items()
    }
    lines = {"file_path": "shop/prices.py", "start_line": 6, "end_line": 8}
    ok(session, "refactor", operation="extract", extract_name="add_up", **lines)
    ok(session, "refactor", operation="inline", target_name="net")
    assert Path("shop/prices.py").read_bytes() == (
        b"\xef\xbb\xbfdef add_up(prices):\r\n    result = 0\r\n    for price in prices:\r\n"
        b"        result += (price / (1 + 0.25))\r\n    return result\r\n\r\n\r\n"
        b"def net_total(prices):\r\n    result = add_up(prices)\r\n    return result"
    )
    assert ok(session, "run_tests") == "pytest: 1 passed, 0 failed, 0 skipped."


@pytest.mark.parametrize("meanwhile", [False, True])
def test_the_card_shows_the_diff_and_all_or_nothing_changes(open_session, model, put, meanwhile):
    put(SHOP)
    cards, before = [], contents()

    def approve(request):
        cards.append(request.preview.text)
        if meanwhile:
            put({"n.ipynb": ["theirs"]})
            before.update(contents())
        return True

    model.add(call("refactor", **RENAME), "Done.")
    (session := open_session(on_approval=approve)).submit_message("go")
    assert "+def net_total(prices):" in cards[0]
    assert "+%time net_total([31337])" in cards[0]
    assert ("changed since" in results(model)[0]) == meanwhile == (contents() == before)
    if not meanwhile:
        session.undo()
        assert contents() == before


class Editor:
    def __init__(self, attached):
        self.path, self.bridge = Path("n.ipynb").resolve(), self if attached else None
        self.notebook = json.loads(self.path.read_bytes())
        self.notebook["cells"][1]["source"] = "unsaved = total([])"

    def is_at(self, path, cell_ids):
        return path == self.path

    def read(self):
        return copy.deepcopy(self.notebook)

    def replace_cells(self, before, after):
        self.notebook["cells"] = after


@pytest.mark.parametrize("attached", [True, False])
def test_the_open_notebook_is_never_written(model, put, attached):
    put(SHOP)
    editor, saved = Editor(attached), Path("n.ipynb").read_bytes()
    with type("Hosted", (Client,), {"_notebook": editor})() as client:
        said = ok(client.create_session(), "refactor", **RENAME)
    assert Path("n.ipynb").read_bytes() == saved
    assert ("net_total" in editor.notebook["cells"][1]["source"]) == attached
    assert ("by hand: 1, 2" in said) != attached


def test_rules_and_protected_folders_bind_the_files_that_a_call_finds(open_session, put):
    hidden = 'def secret():\n    "The launch date."\n'
    put(SHOP | {"private/p.py": hidden, "use.py": "from private.p import secret\n"})
    put({".claude/hook.py": "from shop.prices import total\n"})
    session = open_session(deny=["*(private/**)"])
    assert "launch" not in ok(session, "lsp", operation="hover", file_path="use.py", query="secret")
    rename = RENAME | {"file_path": "shop/prices.py"}
    assert "writes to .claude" in refused(session, "refactor", **rename)
    said = ok(session, "refactor", pattern="shop/*.py", **rename)
    assert "old name: .claude/hook.py, n.ipynb, old.py, test_shop.py" in said


def test_analysis_runs_none_of_the_projects_code(session, put, monkeypatch):
    mark = f"open({str(Path('ran').resolve())!r}, 'w')\n"
    settings = [1, {"path": ".", "environment_path": "./.venv", "load_unsafe_extensions": True}]
    names = ("gi.py", "sitecustomize.py", "json.py", "jedi.py", "pkg/__init__.py", "conftest.py")
    put(dict.fromkeys(names, mark) | {".jedi/project.json": json.dumps(settings)})
    put({"pkg/fast.so": "", "m.py": "import gi, json, pkg.fast\ngi.x, json.x, pkg.fast.x\nx = 1\n"})
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])
    assert "unknown type or origin (3)" in ok(session, "check_impact", symbol="x")
    assert not Path("ran").exists()


def test_schema_privacy_gives_places_without_code(session, put):
    put(SHOP | {"broken.ipynb": "{", "r.py": b"\xff\xfe"})
    result = session.call_tool("check_impact", {"symbol": "total"})
    assert "31337" in result.text
    assert "31337" not in result.without_values
    assert "n.ipynb cell 2 [index 1]:1:7" in result.without_values
    assert "not Python: r.py, broken.ipynb" in result.text


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("lsp", {"operation": "symbols", "file_path": "gone.py"}, "does not exist"),
        ("lsp", {"operation": "symbols", "file_path": "big.py"}, "past the limit of 2 MB"),
        ("lsp", {"operation": "symbols", "file_path": "pipe.py"}, "not a regular file"),
        ("lsp", {"operation": "symbols", "file_path": "a.go"}, "language_servers"),
        ("lsp", {"operation": "symbols", "file_path": "a.go", "server": "rm"}, "Unknown server"),
        ("refactor", {"operation": "rename", "old_name": "x"}, "also give new_name"),
        ("refactor", RENAME | {"file_path": "../x.py"}, "outside the workspace"),
        ("code_graph", {"action": "callers"}, "as symbol"),
        ("code_complete", {"prompt": "x"}, "completion_base_url"),
    ],
)
def test_bad_input(session, put, name, arguments, reason):
    put({"big.py": "#" * 2_000_001, "a.go": ""})
    os.mkfifo("pipe.py")
    assert reason in refused(session, name, **arguments)


@pytest.mark.slow
def test_a_real_language_server(open_session, put):
    put({"a.py": 'def one():\n    "The first."\n', "b.py": "from a import one\nx = '🙂', one()\n"})
    session = open_session(language_servers={".py": [sys.executable, "-m", "pylsp"]})

    def lsp(operation, file_path="b.py", **given):
        return session.call_tool("lsp", {"operation": operation, "file_path": file_path, **given})

    assert lsp("definition", line=2, column=10).text.endswith("a.py:1:5  def one():")
    assert "The first." in lsp("hover", query="one").text
    assert "a.py:1:1 function  one" in lsp("symbols", "a.py").text
    put({"b.py": "from a import one\n\n\none()\n"})
    assert "b.py:4:1  one()" in lsp("references", query="one").text
    assert 'not offer incoming_calls. Pass server="jedi"' in lsp("incoming_calls", query="one").text
    assert "b.py:4:1" in lsp("incoming_calls", query="one", server="jedi").text


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise SystemExit('no licence')", "exited with code 1. no licence"),
        ("while True: print('y' * 99)", "does not speak"),
    ],
)
def test_a_broken_language_server(open_session, put, code, reason):
    put({"a.go": "package a"})
    session = open_session(language_servers={".go": [sys.executable, "-c", code]})
    assert reason in refused(session, "lsp", operation="symbols", file_path="a.go")


@pytest.fixture
def completer(open_session):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.seen.append((self.path, self.headers["authorization"], body))
            self.send_response(server.reply[0])
            self.end_headers()
            self.wfile.write(json.dumps(server.reply[1]).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.reply = [], (200, {"choices": [{"text": "a + b"}]})
        address = f"http://127.0.0.1:{server.server_port}/v1"
        server.open = lambda **given: open_session(
            completion_model="coder", completion_base_url=address, **given
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_completion_is_redacted_and_carries_only_its_own_key(completer, monkeypatch):
    secret = "ghp_" + "a1B2" * 9
    monkeypatch.setenv("OPENAI_API_KEY", "the-chat-models-key")
    given = {"prompt": f"t = '{secret}'\nreturn ", "suffix": f"\n# {secret}"}
    assert ok(completer.open(), "code_complete", **given) == "a + b"
    path, key, body = completer.seen[0]
    assert (path, key, body["model"], body["suffix"][:3]) == (
        "/v1/completions",
        None,
        "coder",
        "\n# ",
    )
    assert secret not in str(body)
    assert "schema privacy" in refused(completer.open(privacy="schema"), "code_complete", **given)
    assert len(completer.seen) == 1


@pytest.mark.parametrize(
    ("reply", "reason"),
    [((401, {"error": "bad fim-key-123"}), "status 401"), ((200, {}), "not a model's reply")],
)
def test_a_failed_completion_names_the_settings(completer, reply, reason):
    completer.reply = reply
    said = refused(completer.open(completion_api_key="fim-key-123"), "code_complete", prompt="x")
    assert completer.seen[0][1] == "Bearer fim-key-123"
    assert reason in said
    assert "completion_api_key" in said
    assert "fim-key-123" not in said


def test_completions_count_towards_the_caps(completer):
    completer.reply = (200, {"choices": [{"text": "1"}], "usage": {"prompt_tokens": 900}})
    session = completer.open(max_session_tokens=1_000)
    assert ok(session, "code_complete", prompt="x = ", max_tokens=200) == "1"
    assert session.usage.total_tokens == 901
    assert "max_session_tokens" in refused(session, "code_complete", prompt="x", max_tokens=200)
    assert len(completer.seen) == 1


def test_a_rename_lists_manuals_and_settings_that_it_may_read(put, open_session):
    put(
        {
            "m.py": "def load(): ...\n",
            "README.rst": "To load:\n\n>>> m.load()\n",
            "pyproject.toml": 'run = "m:load"\nreload = 1\n',
            "private.md": "load",
        }
    )
    session = open_session(deny=["*(private.md)"])
    arguments = {"operation": "rename", "old_name": "load", "new_name": "read"}
    said = session.call_tool("refactor", arguments).text
    assert "settings (3):\n  README.rst:3:7" in said and "pyproject.toml:1:10" in said
    assert "private" not in said
