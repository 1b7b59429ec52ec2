"""CPU at the usual size and at ten times that, to find what grows faster than the work.

Name some of the scenarios to run only those.
"""

import contextlib
import json
import math
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from harness import PARTS, isolated, judge, medians, model_server, timed
from parts.loops import TOOLS, calls, seshat_session

from seshat_jupyter import Client
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import ScriptedModel, call

# Ten times the work, and half as much again for noise and the processor's caches.
MOST_GROWTH = 15


def cpu_clock():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def cpu(action):
    return timed(action, cpu_clock)


def tool_cpu(session, name, expected, **arguments):
    """A call that gives up, as a search does at its time limit, takes for ever."""
    started = cpu_clock()
    result = session.call_tool(name, arguments)
    if result.is_error or expected not in result.text:
        print(f"{name} did not finish: {result.text[:200]}")
        return math.inf
    return cpu_clock() - started


def session(steps):
    with model_server(), Client(context_window=10**6) as client:
        client.register_tools(TOOLS)
        calls.clear()
        with seshat_session(client) as first:
            turn = cpu(lambda: first.submit_message(f"steps={steps}"))
        resumes = []
        for _ in range(5):
            with seshat_session(client) as second:
                resumes.append(cpu(partial(second.resume, first.id)))
        with seshat_session(client, resume=first.id) as second:
            after = cpu(lambda: second.submit_message("Go on."))
            assert len(calls) == steps == state_of(second).last_request.count(b'"tool_call_id"')
    return {"the turn": turn, "resuming it": median(resumes), "the next turn": after}


def notebook(count):
    def cell(number):
        output = {"output_type": "stream", "name": "stdout", "text": [f"{number}\n"] * 5}
        source = [f"x{number} = {f'x{number - 1}' if number else 0} + 1\n", f"print(x{number})"]
        run = {"execution_count": number + 1, "outputs": [output], "source": source}
        return {"cell_type": "code", "id": f"c{number}", "metadata": {}, **run}

    cells = [cell(number) for number in range(count)]
    content = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    Path("long.ipynb").write_text(json.dumps(content, indent=1))
    path, last = {"notebook_path": "long.ipynb"}, count - 1
    uses = {
        "notebook_read": ("x0", path),
        "notebook_edit": ("Replaced cell 8", path | {"cell_id": "c7", "new_source": "x7 = x6 + 2"}),
        "grep": (f"x{last}", {"pattern": rf"print\(x{last}\)"}),
    }
    with Client() as client, client.create_session() as tools:
        return {name: tool_cpu(tools, name, said, **given) for name, (said, given) in uses.items()}


def workspace(count):
    for group in range(count // 100):
        folder = Path(f"part{group // 10:03}", f"group{group:04}")
        folder.mkdir(parents=True)
        (first := folder / "file0.txt").write_text("A line of ordinary text.\n" * 5)
        for number in range(1, 100):  # Links are much quicker to make than files.
            os.link(first, folder / f"file{number}.txt")
    (folder / (last := "wanted.txt")).write_text("The needle.\n")
    uses = {
        "glob": (last, {"pattern": f"**/{last}"}),
        "grep": (last, {"pattern": "needle"}),
        "tree": ("part000", {}),
    }
    with ScriptedModel([call("run_python", code="1 + 1"), "Done."]) as model:
        os.environ.update(model.environment())
        with Client(permission_mode="bypass") as client, client.create_session() as tools:
            turn = cpu(lambda: tools.submit_message("Add them."))
            used = {
                name: tool_cpu(tools, name, said, **given) for name, (said, given) in uses.items()
            }
    return {"a turn that runs code": turn, **used}


def mcp(count):
    arguments = [str(PARTS / "mcp_server.py"), str(count)]
    server = {"name": "many", "command": sys.executable, "args": arguments}
    use = call("mcp__many__report_7", region="north", year=2024)
    with ScriptedModel(
        [call("tool_search", query="orders of branch 7"), use, "Done."] * 2
    ) as model:
        os.environ.update(model.environment())
        with Client(mcp_servers=[server], permission_mode="bypass") as client:
            connecting = cpu(client.mcp_status)
            while client.mcp_status()[0].state == "starting":  # One call waits only so long.
                connecting += cpu(lambda: time.sleep(0.5))
            assert len(client.mcp_status()[0].tools) == count
            tools = client.create_session()
            first, second = (cpu(lambda: tools.submit_message("List orders.")) for _ in range(2))
            assert state_of(tools).last_request.count(b"10 rows for north") == 2
    return {"connecting": connecting, "a turn: search and call": first, "the same again": second}


# The usual size, its unit, and how many runs to take the median of.
SCENARIOS = {
    session: (200, "steps", 1),
    notebook: (500, "cells", 5),
    workspace: (10_000, "files", 1),
    mcp: (100, "MCP tools", 5),
}


def in_new_folder(scenario, size):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return scenario(size)


def compare(scenario, usual, unit, runs):
    with isolated():
        in_new_folder(scenario, usual // 10)  # This one pays for the imports.
        small, large = (
            medians([in_new_folder(scenario, size) for _ in range(runs)])
            for size in (usual, usual * 10)
        )
    print(f"\nCPU with {usual:,} and {usual * 10:,} {unit}")
    growth = {n: large[n] / small[n] if small[n] < math.inf else math.inf for n in small}
    for name, times in growth.items():
        print(f"  {name:28}{small[name] * 1e3:9,.0f} ms{large[name] * 1e3:9,.0f} ms{times:7.1f} ×")
    worst = max(growth.values())
    said = f"grows up to {worst:.1f} times" if worst < math.inf else "something did not finish"
    judge(said, f"growth of at most {MOST_GROWTH} times", worst <= MOST_GROWTH)


if __name__ == "__main__":
    named = {scenario.__name__: scenario for scenario in SCENARIOS}
    if unknown := set(sys.argv[1:]) - set(named):
        sys.exit(f"There is no scenario {min(unknown)}. Choose from {', '.join(named)}.")
    for name in sys.argv[1:] or named:
        compare(named[name], *SCENARIOS[named[name]])
