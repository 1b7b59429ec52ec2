"""A warm `run_python` through `seshat mcp`, against a bare jupyter_client call. Wall time."""

import time
from statistics import median

from harness import isolated, judge, show, timed
from support.kernels import Kernel
from support.outside import outside_agent

if __name__ == "__main__":
    with isolated(), Kernel() as kernel, Kernel() as plain, outside_agent() as agent:
        kernel.run("%agent_mode bypass\n%agent_share")
        ours, bare = [], []
        for _ in range(120):
            time.sleep(0.02)  # No model is quicker than this.
            ours.append(timed(lambda: agent.call("run_python", code="1 + 1")))
            time.sleep(0.02)
            bare.append(timed(lambda: plain.client.execute_interactive("1 + 1", output_hook=bool)))
        assert agent.text("run_python", code="1 + 1") == "2"
    ours, bare = median(ours[20:]), median(bare[20:])
    show(
        "1 + 1 in a running kernel", "ms", {"seshat mcp": ours * 1e3, "jupyter_client": bare * 1e3}
    )
    judge(f"{ours / bare:.2f} times", "at most 2", ours / bare <= 2)
