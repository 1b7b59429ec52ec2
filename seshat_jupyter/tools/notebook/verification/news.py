"""Starts the watcher in the fresh kernel, and asks it what a cell did."""

from dataclasses import dataclass
from pathlib import Path

from seshat_jupyter.runtime.kernels import Kernel
from seshat_jupyter.tools.notebook.verification import watcher

_SECONDS = 30.0
_SHELL = "__import__('IPython').get_ipython()"


@dataclass(frozen=True)
class News:
    """`commands` holds each failed shell command with its exit status."""

    commands: tuple[tuple[str, int], ...] = ()
    error: dict[str, str] | None = None
    pid: int | None = None


async def start_watching(kernel: Kernel) -> bool:
    source = Path(watcher.__file__).read_text(encoding="utf-8")
    program = f"{source}\n{_SHELL}._seshat_watcher = Watcher({_SHELL})"
    execution = await kernel.execute(f"exec({program!r}, {{}})", timeout=_SECONDS, silent=True)
    return execution.status == "ok"


async def ask_for_news(kernel: Kernel) -> News | None:
    """Return None if the kernel is no longer the one that was watched."""
    code = f"{_SHELL}._seshat_watcher.tell()"
    execution = await kernel.execute(code, timeout=_SECONDS, silent=True)
    for output in execution.outputs:
        if found := output.get("data", {}).get(watcher.KIND):
            return News(tuple(map(tuple, found["commands"])), found["error"], found["pid"])
    return None if execution.note or execution.status == "died" else News()
