"""CPU to load the extension and to get a first answer, and how fast an interrupt lands."""

import os
import time
from statistics import median

import psutil
from harness import isolated, plain_kernel

from seshat_jupyter.testing import ScriptedModel, call, reply

RUNS = 5


def cpu(kernel, code):
    before = kernel.value("__import__('time').process_time()")
    assert kernel.run(code).ok
    return kernel.value("__import__('time').process_time()") - before


def interrupt(kernel, wait_for):
    cell = kernel.start("%agent go" if wait_for == "approval" else "%agent --mode bypass go")
    kernel.until(lambda: wait_for in cell.text)
    started = time.monotonic()
    kernel.manager.interrupt_kernel()
    kernel.finish(cell)
    return time.monotonic() - started


def one_run(model):
    sleep = call("run_python", code="import time; print('a' + 'sleep'); time.sleep(99)")
    model.add("Hello.", reply("word " * 999, chunk_delay=0.05), sleep, sleep)
    with plain_kernel() as kernel:
        process = psutil.Process(kernel.manager.provisioner.pid)
        start = kernel.value("__import__('time').process_time()")
        cpu(kernel, "pass")
        memory = process.memory_info().rss
        return {
            "starting the kernel (CPU, ms)": start * 1e3,
            "%load_ext (CPU, ms)": cpu(kernel, "%load_ext seshat_jupyter") * 1e3,
            "first answer (CPU, ms)": cpu(kernel, "%agent hi") * 1e3,
            "memory added by both (MB)": (process.memory_info().rss - memory) / 1e6,
            "interrupt while streaming (ms)": interrupt(kernel, "word") * 1e3,
            "interrupt while asking (ms)": interrupt(kernel, "approval") * 1e3,
            "interrupt while running code (ms)": interrupt(kernel, "asleep") * 1e3,
        }


if __name__ == "__main__":
    with isolated(), ScriptedModel([]) as model:
        os.environ.update(model.environment())
        runs = [one_run(model) for _ in range(RUNS + 1)][1:]  # The first writes bytecode.
    medians = {name: median(run[name] for run in runs) for name in runs[0]}
    for name, value in medians.items():
        floor = medians["starting the kernel (CPU, ms)"]
        ratio = f"  {value / floor:.2f} × kernel start" if "CPU" in name else ""
        print(f"{name:36}{value:8.1f}{ratio}")
