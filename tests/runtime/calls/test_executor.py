import asyncio
import re
import sys
import threading
import time
from pathlib import Path

import pytest
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter import ToolContext, ToolError, tool
from seshat_jupyter.runtime.calls import resilience
from seshat_jupyter.testing import call, reply


@pytest.fixture
def session(open_session):
    return open_session(permission_mode="bypass")


@pytest.mark.parametrize(("parallel", "most"), [(True, 5), (False, 1)])
def test_reads_that_opt_in_run_five_at_once_and_a_write_runs_alone(session, model, parallel, most):
    active, seen = set(), {}

    async def work(n: int) -> int:
        active.add(n)
        for _ in range(40 - n):
            await asyncio.sleep(0)
            seen[n] = max(seen.get(n, 0), len(active))
        active.remove(n)
        return n

    session.register_tool(tool(work, name="look", read_only=True, parallel=parallel))
    session.register_tool(tool(work, name="change", parallel=True))
    model.add(reply(*(call("change" if n in (8, 9) else "look", n=n) for n in range(12))), "Done.")
    session.submit_message("go")
    assert results(model) == [str(n) for n in range(12)]
    assert (max(seen.values()), seen[8], seen[9]) == (most, 1, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's limits")
@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("a\0b", "NUL"),
        ("a\ud800", "half a character"),
        ("x" * 256, "name in the path is too long"),
        ("new/" + "é" * 128, "name in the path is too long"),
        ("/".join(["y" * 200] * 21), "The path is too long"),
    ],
    ids=["nul", "surrogate", "name", "bytes", "whole"],
)
def test_a_path_that_no_file_can_have_is_refused_with_its_cause(session, path, cause):
    Path("ab").write_text("kept")
    for name, more in [
        ("read_file", {}),
        ("write_file", {"content": "lost"}),
        ("grep", {"pattern": "k"}),
        ("load_table", {"name": "table"}),
    ]:
        result = session.call_tool(name, {"path": path, **more})
        assert result.is_error and cause in result.text
    assert Path("ab").read_text() == "kept" and not Path("new").exists()


def test_the_longest_name_and_a_long_path_that_is_no_file_pass(session):
    Path("x" * 255).write_text("found")
    assert "found" in session.call_tool("read_file", {"path": "x" * 255}).text
    session.register_tool(tool(name="query", read_only=True)(lambda path: len(path)))
    assert session.call_tool("query", {"path": "x" * 300}).text == "300"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows can encode half a character")
def test_half_a_character_in_a_command_is_refused_before_a_path_rule_meets_it(open_session):
    session = open_session(deny=["*(path:secret/**)"])
    result = session.call_tool("bash", {"command": "cat a\ud800"})
    assert result.is_error and "half a character" in result.text


@pytest.mark.slow
def test_a_timeout_spares_run_python_and_the_wait_for_approval(open_session, model):
    never = threading.Event()
    session = open_session(tool_timeout=0.3, on_approval=lambda request: time.sleep(0.4) or True)
    session.register_tool(tool(name="hang", read_only=True)(lambda: never.wait(60)))
    session.register_tool(tool(name="quick")(lambda: "fine"))
    model.add(
        reply(
            call("hang"), call("quick"), call("run_python", code="__import__('time').sleep(0.4)")
        ),
        "Done.",
    )
    assert [c.status for c in session.submit_message("go").calls] == ["failed", "done", "done"]
    assert "timed out after 0.3 s" in results(model)[0]
    never.set()


def test_a_tool_from_a_cell_is_callable_next_prompt_and_times_out_on_the_main_thread(model):
    model.add("Hello.", call("slow"), "Done.")
    with Kernel() as kernel:
        kernel.run("%agent hi")
        kernel.run(
            "import time, seshat_jupyter as s\n"
            "@s.tool(read_only=True, timeout=0.2)\ndef slow(): time.sleep(600)\n"
            "s.current_session().register_tool(slow)"
        )
        assert "timed out" in kernel.run("%agent go").text
    assert b'"name":"slow"' in model.requests[1].raw


def test_the_breaker_opens_on_crashes_only_and_closes_after_a_rest(session, monkeypatch):
    runs = []

    @tool(read_only=True)
    def flaky(how: str) -> str:
        runs.append(how)
        if how != "fine":
            raise (OSError if how == "crash" else ToolError)(how)
        return how

    session.register_tool(flaky)
    for _ in range(7):
        assert "ZeroDivisionError" in session.call_tool("run_python", {"code": "1 / 0"}).text
    for how in ["report"] * 7 + ["crash"] * 5:
        session.call_tool("flaky", {"how": how})
    resting = session.call_tool("flaky", {"how": "fine"})
    assert resting.is_error and "rests" in resting.text and len(runs) == 12
    monkeypatch.setattr(resilience, "BREAKER_SECONDS", 0)
    assert session.call_tool("flaky", {"how": "fine"}).text == "fine"


def test_a_cached_result_lasts_until_something_changes(session):
    runs = []
    (file := Path("folder/a.txt")).parent.mkdir()
    file.write_text("1")
    session.register_tool(
        tool(name="look", read_only=True, cache=True)(lambda path: runs.append(path))
    )
    session.register_tool(tool(name="plain", read_only=True)(lambda: runs.append("plain")))
    session.register_tool(tool(name="change")(lambda: None))

    def reruns(after):
        session.call_tool("look", {"path": "folder"})
        before = len(runs)
        after()
        session.call_tool("look", {"path": "folder"})
        return len(runs) - before

    assert reruns(lambda: None) == 0
    assert reruns(lambda: session.call_tool("change")) == 1
    assert reruns(lambda: session.call_tool("run_python", {"code": "x = 1"})) == 1
    assert reruns(session.undo) == 1
    assert reruns(lambda: file.write_text("22")) == 1
    assert reruns(lambda: [session.call_tool("plain") for _ in range(2)]) == 2
    session.configure(deny=["look(folder)"])
    assert session.call_tool("look", {"path": "folder"}).is_error


def test_a_large_result_is_streamed_and_cut_with_a_way_to_the_rest(session, model):
    whole = "\n".join(map(str, range(50_000)))

    @tool(read_only=True)
    def flood(context: ToolContext) -> str:
        context.progress("working")
        return whole

    session.register_tool(flood)
    seen = []
    model.add(call("flood"), "Done.")
    assert session.submit_message("go", on_event=seen.append).calls[0].result.text == whole
    [told] = results(model)
    assert len(told) < 13_000
    session.register_tool(tool(name="read", read_only=True)(lambda path: Path(path).read_text()))
    model.add(call("read", path=re.search(r"in the file (.*)\]", told)[1]), "Done.")
    assert session.submit_message("more", permission_mode="never").calls[0].result.text == whole
    assert [event.text for event in seen if event.type == "tool.progress"] == ["working"]


@pytest.mark.parametrize(("turns", "steps"), [(0, 50), (11, 75)])
def test_the_step_limit_grows_with_the_conversation(session, model, turns, steps):
    model.add(*["Hi."] * turns, *[call("list_variables")] * 99)
    for _ in range(turns):
        session.submit_message("hi")
    assert len(session.submit_message("go").calls) == steps
