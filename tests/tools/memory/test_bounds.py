"""No memory tool gets round a rule, a hook, plan mode, schema privacy, a cap or a question."""

import shlex
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.requests import last_prompt

from seshat_jupyter.cli import main
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.store.index.storage import Index
from seshat_jupyter.store.memory import MemoryStore
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools.memory.embedder import folder_of

SEARCH = call("rag_search", corpus_id="all", query="salary")


@pytest.fixture(autouse=True)
def files():
    Path("hr").mkdir()
    Path("hr/ZQXFILE.md").write_text("salary salary ZQXNAME\n\n# more\n" * 2000)
    Path("policy.md").write_text("A salary is reviewed in ZQXMONTH, with much else that is said.")


def indexed(corpus="all"):
    return [Path(source.name).name for source in Index(Path.cwd()).sources(corpus)]


def test_a_denied_path_a_secret_file_and_a_link_are_not_indexed(open_session, turn, tmp_path):
    (tmp_path / "outside.md").write_text("salary")
    Path("link.md").symlink_to(tmp_path / "outside.md")
    Path(".ssh").mkdir()
    Path(".ssh/notes.txt").write_text("salary")
    session = open_session(permission_mode="bypass", deny=["read_file(hr/**)", "*(path:*.txt)"])
    paths = (".", "hr/ZQXFILE.md", ".ssh/notes.txt")
    said = turn(session, *(call("rag_ingest", corpus_id="all", path=path) for path in paths))
    assert indexed() == ["policy.md"]
    assert "read_file(hr/**)" in said[1]
    assert "forbids" in said[2]


@pytest.mark.parametrize("rule", ["*(path:hr/**)", "read_file(hr)", "rag_ingest(hr/*.md)"])
def test_a_deny_rule_hides_what_was_indexed_before_it(use, open_session, turn, rule):
    use("rag_ingest", corpus_id="all", path=".")
    assert "ZQXNAME" in turn(open_session(), SEARCH)[0]
    [found] = turn(open_session(deny=[rule]), SEARCH)
    assert "[1] policy.md" in found
    assert "hr/" not in found


def test_semantic_search_obeys_rules_and_schema_privacy(use, open_session, turn, embeddings):
    Path("hr/ZQXFILE.md").write_text("salary ZQXNAME")
    assert "ZQXNAME" in use("semantic_search", query="pay")
    search = call("semantic_search", query="pay")
    [found] = turn(open_session(deny=["*(path:hr/**)"], privacy="schema"), search)
    assert found.splitlines()[0] == "policy.md, line 1"
    assert "ZQX" not in found


def test_a_denied_memory_is_neither_written_nor_told(use, open_session, turn, model):
    use("memorize", content="ZQXNOTE")
    turn(open_session(deny=["memor*"]), call("memorize", content="new"))
    assert [record.text for record in MemoryStore(Path.cwd()).records()] == ["ZQXNOTE"]
    assert b"ZQXNOTE" not in model.requests[-1].raw


def test_notes_are_not_told_once_the_memory_tool_is_removed(use, open_session, model):
    use("memorize", content="ZQXNOTE")
    (session := open_session()).unregister_tool("memory")
    model.add("Hello.", "Hello.")
    for each in (open_session(), session):
        each.submit_message("Hi.")
    assert [b"ZQXNOTE" in request.raw for request in model.requests] == [True, False]


def test_pinned_text_counts_towards_a_spending_cap(use, open_session, model):
    model.add(reply("Hello.", usage=(10, 10)))
    assert open_session(max_turn_tokens=8_000).submit_message("Hi.").stop_reason == "end_turn"
    use("pin_context", content="salary " * 9_000)
    assert open_session(max_turn_tokens=8_000).submit_message("Hi.").stop_reason == "max_budget"
    assert len(model.requests) == 1


def test_a_hook_stops_writes(open_session, turn):
    command = shlex.join(
        [sys.executable, "-Sc", "import sys; sys.stderr.write('No.'); sys.exit(2)"]
    )
    hook = {"matcher": "memory_create_entities|rag_ingest", "command": command}
    session = open_session(permission_mode="bypass", pre_tool_hooks=[hook])
    graph = call("memory_create_entities", entities=[{"name": "a", "entity_type": "b"}])
    said = turn(session, graph, call("rag_ingest", corpus_id="all", path="."))
    assert all("No." in text for text in said)
    assert (MemoryStore(Path.cwd()).records(), indexed()) == ([], [])


@pytest.mark.parametrize("restraint", [{"profile": "review"}, {"plan_mode": True}])
def test_review_and_plan_mode_may_search_and_take_notes_but_not_index(
    use, open_session, turn, restraint
):
    use("rag_ingest", corpus_id="all", path="policy.md")
    session = open_session(**restraint, permission_mode="bypass")
    ingest = call("rag_ingest", corpus_id="all", path=".")
    _, found, noted = turn(session, ingest, SEARCH, call("memorize", content="Reviewed"))
    assert indexed() == ["policy.md"]
    assert "[1] policy.md" in found
    assert noted == "Remembered as #1."


def test_schema_privacy_shows_only_what_a_model_stored_under_it(use, open_session, turn, model):
    use("memorize", content="salary of ZQXNAME")
    use("pin_context", content="ZQXPIN")
    use("memory_create_entities", entities=[{"name": "Staff ZQX", "entity_type": "salary"}])
    use("rag_ingest", corpus_id="all", path=".", metadata={"ZQXKEY": 1})
    use("rag_ingest", corpus_id="ZQXCORPUS", filename="a", text="a")
    session = open_session(privacy="schema", permission_mode="bypass")
    use("memorize", content="The person stores ZQXVALUE", session=session)
    Path("ZQXEMPTY.md").touch()
    said = turn(
        session,
        call("memorize", content="salary is a float column"),
        call("rag_ingest", corpus_id="all", filename="mine", text="salary has gaps"),
        call("memory", action="list"),
        SEARCH,
        call("history_search", pattern="float"),
        call("rag_ingest", corpus_id="all", path="."),
        call("rag_search", corpus_id="none", query="a"),
        call("rag_search", corpus_id="all", query="a", filter={"a": 1}),
        call("memory", action="get", id=1),
        call("memory", action="remove", id=1),
        call("pin_context", clear=True),
        call("memory_search_nodes", query="salary"),
        call("memory_add_observations", observations=[{"entity_name": "Staff", "contents": ["a"]}]),
    )
    assert "salary is a float column" in said[2]
    assert "salary has gaps" in said[3]
    assert "memorize content=salary is a float" in said[4]
    model.add("Hello.")
    session.submit_message("again")
    assert "salary is a float column" in last_prompt(model)
    assert not any(b"ZQX" in request.raw for request in model.requests)
    assert len(MemoryStore(Path.cwd()).records()) == 5


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the model hub, whose files are no model. Yields what it was asked for."""
    folder = tmp_path / "Xenova/all-MiniLM-L6-v2/resolve/main"
    (folder / "onnx").mkdir(parents=True)
    for name in ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text("{}")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield asked
        server.shutdown()


def test_the_model_is_downloaded_only_after_a_yes(open_session, turn, hub):
    pytest.importorskip("fastembed")
    search, questions = call("semantic_search", query="pay"), []
    assert "seshat download embeddings" in turn(open_session(permission_mode="bypass"), search)[0]
    turn(
        open_session(on_question=lambda asked: questions.append(asked) or "Not now"), search, search
    )
    assert (len(questions), hub) == (1, [])
    assert "91 MB" in questions[0].text

    events, session = [], open_session(on_question=lambda asked: "Download")
    result = session.call_tool("semantic_search", {"query": "pay"}, on_event=events.append)
    assert (folder_of(Settings.embedding_model) / "model.onnx").read_text() == "{}"
    bars = [event for event in events if event.type == "progress" and event.unit == "bytes"]
    assert (bars[-1].done, bars[-1].total) == (8, 8)
    assert "cannot be loaded" in result.text


def test_the_command_downloads_the_model_without_a_question(hub, capsys):
    pytest.importorskip("fastembed")
    assert main(["download", "embeddings"]) == 0
    assert (folder_of(Settings.embedding_model) / "model.onnx").read_text() == "{}"
    assert str(folder_of(Settings.embedding_model)) in capsys.readouterr().out
