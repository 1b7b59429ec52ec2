"""CPU for each step of a long turn with 20 tools, and for each streamed chunk."""

import contextlib
import json
import subprocess
import sys
from statistics import median

from harness import PARTS, US, each, isolated, judge, model_server, peer_pythons, show

STEPS = 200
CHUNKS = 10_000
ROUNDS = 31
TARGET = 1.5


@contextlib.contextmanager
def started(name, python):
    """Yield a function that holds one conversation, checks it, and returns its CPU seconds."""
    command = [python, PARTS / "loops.py", name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def converse(steps, chunks):
            print(f"steps={steps} chunks={chunks}", file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, "its loop ended with the error above"
            result = json.loads(line)
            assert (result["calls"], result["chunks"]) == (steps, chunks), result
            return result["cpu"]

        converse(25, 10)  # Imports and caches are the start-up benchmark's business.
        yield converse


def one_round(converse):
    return converse(STEPS, 1) / STEPS * 1e3, converse(0, CHUNKS) / CHUNKS * 1e6


def main():
    peers = peer_pythons("openai-agents", "pydantic-ai") if "--no-peers" not in sys.argv else {}

    def measure_peer(name):
        with started(name, peers[name]) as converse:
            return [one_round(converse)]  # One round of theirs takes as long as ten of ours.

    with isolated(), model_server():
        with started("floor", sys.executable) as floor, started(US, sys.executable) as ours:
            pairs = [(one_round(floor), one_round(ours)) for _ in range(ROUNDS)]
        rounds = dict(zip(("floor", US), zip(*pairs, strict=True), strict=True))
        rounds |= each(peers, measure_peer)
    titles = {f"CPU per step over {STEPS} steps, 20 tools": "ms", "CPU per streamed chunk": "µs"}
    for index, (title, unit) in enumerate(titles.items()):
        figures = {name: median(run[index] for run in runs) for name, runs in rounds.items()}
        show(f"{title} (the floor is a bare httpx loop)", unit, figures)
        ratio = figures[US] / figures["floor"]
        judge(f"{ratio:.2f} times the floor", f"at most {TARGET}", ratio <= TARGET)


if __name__ == "__main__":
    main()
