"""However a program is started, it ends with its host, and nothing else does."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.processes import is_alive
from support.waiting import until

from seshat_jupyter.system import reaper
from seshat_jupyter.system.launch import Program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs bash and sessions")

# One child has a process group of its own, and one a session.
TREE = (
    "set -m; sleep 600 & grouped=$!; set +m; "
    f"{sys.executable} -c 'import os, time; os.setsid(); print(flush=True); time.sleep(600)'"
    " > apart & until [ -s apart ]; do sleep 0.02; done; "
    "echo $$ $grouped $! > new; mv new pids; wait"
)
HOSTS = {
    "program": """
from seshat_jupyter.system.launch import Program
Program(["bash", "-c", TREE], stdin=subprocess.DEVNULL).wait()
""",
    "hook": """
from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.policy.hooks.running import run_command
call = {"tool_input": {}, "cwd": ".", "session_id": "1", "tool_name": "bash"}
asyncio.run(run_command(Hook(command=TREE), call, pathlib.Path.cwd()))
""",
    "mcp server": """
from seshat_jupyter import Client
Client().reload_mcp_servers([{"name": "mute", "command": "bash", "args": ["tree.sh"]}])
""",
}


def tree():
    until(Path("pids").exists, 60)
    members = [psutil.Process(int(pid)) for pid in Path("pids").read_text().split()]
    assert len(members) == 3 and all(map(is_alive, members))
    return members


def assert_all_end(members):
    try:
        until(lambda: not any(map(is_alive, members)))
    finally:
        for member in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()


@pytest.mark.parametrize("kind", HOSTS)
@pytest.mark.slow
def test_a_whole_tree_ends_with_a_killed_host(kind):
    Path("tree.sh").write_text(TREE)
    code = f"import asyncio, pathlib, subprocess\nTREE = {TREE!r}\n{HOSTS[kind]}"
    with subprocess.Popen([sys.executable, "-c", code]) as host:
        try:
            members = tree()
        finally:
            host.kill()
    assert_all_end(members)


def test_closing_a_program_ends_its_tree_and_its_guard_and_can_be_repeated():
    before = set(psutil.Process().children())
    program = Program(["bash", "-c", TREE], stdin=subprocess.DEVNULL)
    try:
        members = tree()
    finally:
        program.close()
    assert_all_end(members)
    assert set(psutil.Process().children()) <= before
    program.close()


def test_a_guard_spares_a_process_that_is_younger_than_itself():
    """That is what a reused id looks like. The shell learns the id late, and becomes the guard."""
    packages = Path(psutil.__file__).parents[1]
    late = ["sh", "-c", 'read pid; exec "$@" "$pid" ""', "-", sys.executable, "-I", "-S"]

    def guard():
        return subprocess.Popen([*late, reaper.__file__, packages], stdin=subprocess.PIPE)

    older = guard()
    time.sleep(0.05)  # Start times are counted in ticks.
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as process:
        try:
            older.communicate(b"%d\n" % process.pid)
            assert older.returncode == 0 and process.poll() is None
            guard().communicate(b"%d\n" % process.pid)
            assert process.wait(20) == -9
        finally:
            process.kill()
