"""A warm notebook_run against a bare jupyter_client round trip. The target is 1.5 times."""

import statistics
import subprocess
import sys
import time

from harness import isolated
from jupyter_client.manager import start_new_kernel

from seshat_jupyter import Client

CODE = "1 + 1"
ROUNDS = 300
WARM_UP = 20
TARGET = 1.5


def seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def main():
    with isolated(), Client() as client:
        session = client.create_session()
        manager, bare = start_new_kernel(stderr=subprocess.DEVNULL)

        def theirs():
            reply = bare.execute_interactive(CODE, allow_stdin=False, output_hook=lambda _: None)
            assert reply["content"]["status"] == "ok"

        def ours():
            assert session.call_tool("notebook_run", {"code": CODE}).text.endswith("\n2")

        try:
            pairs = [(seconds(theirs), seconds(ours)) for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
        finally:
            bare.stop_channels()
            manager.shutdown_kernel(now=True)
    base, tool = map(statistics.median, zip(*pairs, strict=True))
    print(f"jupyter_client {base * 1e3:.1f} ms, notebook_run {tool * 1e3:.1f} ms (medians)")
    print(f"ratio {tool / base:.2f}, target {TARGET}")
    return tool / base > TARGET


if __name__ == "__main__":
    sys.exit(main())
