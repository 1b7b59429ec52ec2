import json
import os
import sys
import time
from pathlib import Path

import pytest

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.state.jobs import Jobs
from seshat_jupyter.testing import call
from seshat_jupyter.tools.shell import background


@pytest.fixture
def use(session):
    return lambda tool, **arguments: session.call_tool(tool, arguments).text


@pytest.fixture
def start(use):
    return lambda command: use("bash", command=command, run_in_background=True)


@pytest.fixture
def quick_bulletins(monkeypatch):
    monkeypatch.setattr(background, "BULLETIN_SECONDS", 0.02)


def test_job_output_waits_and_never_repeats_itself(start, use, until, session):
    assert "job-1" in start("echo one; read x; sleep 0.2; echo two; exit 4")
    until(lambda: use("job_output", job_id="job-1") == "one\n[job-1 is running.]")
    assert use("task_output", job_id="job-1") == "[job-1 is running. No new output.]"
    use("write_stdin", task_id="job-1", input="", wait_ms=0)
    assert use("job_output", job_id="job-1", timeout_ms=20_000).endswith(
        "two\n[job-1 failed. Exit code 4.]"
    )
    assert "No new output" in use("job_output", job_id="job-1")
    assert "Nothing was sent. job-1 failed" in use("write_stdin", task_id="job-1", input="x")


def test_a_conversation_with_a_program(start, use, until):
    start(f"{sys.executable} -c \"print('Hello', input('Your name? '))\"; wc -l")
    until(lambda: use("job_output", job_id="job-1").startswith("Your name? \n"))
    assert "Hello Zoë\n" in use("write_stdin", task_id="job-1", input="Zoë", wait_ms=20_000)
    use("write_stdin", task_id="job-1", input="a\nb", wait_ms=0)
    closed = use("write_stdin", task_id="job-1", input="", close=True, wait_ms=20_000)
    assert closed.split()[0] == "2"


def test_input_that_nobody_reads_is_bounded(start, use):
    start("sleep 600")
    assert "is running" in use("write_stdin", task_id="job-1", input="x" * 900_000, wait_ms=0)
    assert "Pass a file" in use("write_stdin", task_id="job-1", input="x" * 900_000, wait_ms=0)
    assert "was stopped" in use("job_kill", job_id="job-1")


def test_job_kill_lets_a_job_clean_up_and_reaches_only_this_session(
    start, use, until, alive, open_session, session
):
    start("trap 'echo saved; exit' TERM; sleep 600 & echo $$ $! > pids; touch ready; wait")
    until(Path("ready").exists)
    assert "has started none" in open_session().call_tool("job_kill", {"job_id": "job-1"}).text
    assert "Unknown job" in use("job_kill", job_id=str(alive()[0]))
    assert use("kill_shell", job_id="job-1") == "saved\n[job-1 was stopped.]"
    assert not alive()
    assert not state_of(session).inbox


def test_jobs_are_limited_and_end_with_their_session(start, session, until, alive, monkeypatch):
    monkeypatch.setattr(background, "MAX_RUNNING", 2)
    said = [start("echo $$ >> pids; sleep 600") for _ in range(3)]
    assert "2 jobs are running already" in said[2]
    until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 2)
    session.close()
    assert not alive()


def test_the_model_hears_of_a_monitors_lines_and_of_its_end(session, model, until, quick_bulletins):
    def after_news(request):
        until(lambda: state_of(session).inbox)
        return call("write_stdin", task_id="job-1", input="", wait_ms=0)

    def after_the_end(request):
        until(lambda: state_of(session).resources.get(Jobs).get("job-1").status == "completed")
        return call("env", name="HOME")

    command = "echo loss $((6 * 7)); read x; sleep 0.2; printf 'last %s' $((6 * 8))"
    model.add(call("monitor", command=command, description="fit"), after_news, after_the_end, "Ok.")
    session.submit_message("Go.")
    assert "job-1 (fit) printed:\\nloss 42" in json.dumps(model.requests[2].body)
    last = json.dumps(model.requests[3].body)
    assert "last 48" in last
    assert "job-1 (fit) has ended. Exit code 0." in last


def test_a_flooding_monitor_does_not_crowd_out_other_news(session, use, quick_bulletins):
    state_of(session).inbox.post("earlier news", "")
    use("monitor", command="for i in {1..30}; do seq 5000; sleep 0.02; done; echo finished")
    use("job_output", job_id="job-1", timeout_ms=20_000)
    news = state_of(session).inbox.take(state_of(session).privacy)
    assert "earlier news" in news
    assert "job_output has more" in news
    assert news.endswith("finished\n</news>")
    assert news.count("job-1") <= 11


def test_schema_privacy_withholds_a_monitors_lines(open_session, until):
    Path("people.csv").write_text("Wilhelmina\n")
    session = open_session(privacy="schema")
    session.call_tool("monitor", {"command": "cat people.csv"})
    result = session.call_tool("job_output", {"job_id": "job-1", "timeout_ms": 20_000})
    told = state_of(session).inbox.take(state_of(session).privacy) + result.without_values
    assert "printed 1 line." in told
    assert "Wilhelmina" not in told


def test_any_job_can_be_read_and_stopped(session, use):
    class Agent:
        id, description, status = "agent-1", "Explore", "running"

        def new_output(self):
            return ToolResult(self.status)

        async def wait(self, timeout):
            self.waited = timeout

        async def stop(self):
            self.status = "stopped"

    state_of(session).resources.get(Jobs).add(agent := Agent())
    assert use("job_output", job_id="agent-1", timeout_ms=1_500) == "running"
    assert agent.waited == 1.5
    assert "no standard input" in use("write_stdin", task_id="agent-1", input="x")
    assert use("job_kill", job_id="agent-1") == "stopped"


@pytest.mark.parametrize("tool", ["bash", "monitor"])
@pytest.mark.parametrize("privacy", ["schema", "secrets"])
def test_schema_privacy_keeps_the_hosts_command_out_of_the_news(
    open_session, model, until, tool, privacy
):
    session = open_session(privacy=privacy)
    more = {"run_in_background": True} if tool == "bash" else {}
    session.call_tool(tool, {"command": "echo Wilhelmina", **more})
    until(lambda: "completed" in session.call_tool("task_list").text)
    model.add("Seen.")
    session.submit_message("Any news?", privacy="schema")
    assert b"job-1 has ended. Exit code 0." in model.requests[-1].raw
    assert b"Wilhelmina" not in model.requests[-1].raw


@pytest.mark.parametrize("wrapper", ["", "timeout 600"])
def test_a_stopped_script_does_not_go_on_to_its_next_command(
    start, use, until, monkeypatch, wrapper
):
    """However slowly signals go out, no shell or pipe may see a child end before it hears."""

    def slowly(send):
        return lambda *arguments: (send(*arguments), time.sleep(0.02))[0]

    start(
        f"for i in {{1..20}}; do ({wrapper} sleep 600; : > next) & done; "
        "for i in {1..10}; do sleep 600 | { read x; : > next; } & done; sleep 0.3; : > ready; wait"
    )
    until(Path("ready").exists)
    monkeypatch.setattr(os, "kill", slowly(os.kill))
    monkeypatch.setattr(os, "killpg", slowly(os.killpg))
    assert "was stopped" in use("job_kill", job_id="job-1")
    assert not Path("next").exists()
