"""CPU and memory to load an extension in a new kernel and get a first answer."""

import os
import sys
from importlib.metadata import distributions

import psutil
from harness import (
    US,
    each,
    isolated,
    judge,
    medians,
    model_server,
    peer_pythons,
    plain_kernel,
    show,
)
from parts.peers import own_python

FLOOR = """
import httpx, os
body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "hi"}]}
print(httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).text)
"""
OURS = ("%load_ext seshat_jupyter", "%agent hi")
# Looking for plug-ins takes longer among many packages.
CROWDED = f"  ours, among {len(list(distributions()))} packages"
CELLS = {
    "floor": ("pass", FLOOR),
    US: OURS,
    CROWDED: OURS,
    "jupyter-ai-magics": ("%load_ext jupyter_ai_magics", "%%ai openai-chat:gpt-4o\nhi"),
    "jupyter-ai-magic-commands": ("%load_ext jupyter_ai_magic_commands", "%%ai openai/gpt-4o\nhi"),
}
RUNS = 7
TARGET_TIMES = 7
TARGET_MB = 30


def cpu(kernel):
    """Seconds so far, with those of child processes that have ended."""
    own = kernel.value("__import__('time').process_time()")
    times = psutil.Process(kernel.manager.provisioner.pid).cpu_times()
    return own + times.children_user + times.children_system


def one_run(name, python):
    load, ask = CELLS[name]
    with plain_kernel(python) as kernel:
        process = psutil.Process(kernel.manager.provisioner.pid)
        cpu(kernel)
        memory, start = process.memory_info().rss, cpu(kernel)
        cell = kernel.run(load)
        assert cell.ok, cell.text
        loaded = cpu(kernel)
        cell = kernel.run(ask)
        assert cell.ok and "word" in str(cell.outputs), cell.text
        return {
            "load": (loaded - start) * 1e3,
            "both": (cpu(kernel) - start) * 1e3,
            "memory": (process.memory_info().rss - memory) / 1e6,
        }


def main():
    peers = peer_pythons(*list(CELLS)[3:]) if "--no-peers" not in sys.argv else {}
    own = own_python()
    pythons = {"floor": own, US: own, CROWDED: sys.executable} | peers

    def measure(name):
        return one_run(name, pythons[name])

    with isolated(), model_server():
        one_run(US, own)
        # A model with a published price, which is looked up once and then kept.
        os.environ.update(SESHAT_MODEL="openrouter:openai/gpt-4o", SESHAT_API_KEY="unused")
        first_ever = one_run(US, own)["both"]
        working = list(each(pythons, measure))  # This round writes bytecode and caches.
        # In turn, so that a slow minute of the machine slows them all.
        rounds = [{name: measure(name) for name in working} for _ in range(RUNS)]
    results = {name: medians([run[name] for run in rounds]) for name in working}

    ours = results[US]
    figures = {name: result["both"] for name, result in results.items()}
    details = {
        "  of ours, %load_ext": ours["load"],
        "  ours, the first time with a model": first_ever,
    }
    show("Load and first answer, CPU (the floor is one httpx.post)", "ms", figures | details)
    if measured := [figures[name] for name in peers if name in figures]:
        ratio = min(measured) / ours["both"]
        said = f"{ratio:.1f} times less than the best peer"
        judge(said, f"at least {TARGET_TIMES}", ratio >= TARGET_TIMES)
    else:
        print("  => not judged: no peer was measured")
    show("Memory added by that", "MB", {name: r["memory"] for name, r in results.items()})
    judge(f"{ours['memory']:.1f} MB", f"at most {TARGET_MB} MB", ours["memory"] <= TARGET_MB)


if __name__ == "__main__":
    main()
