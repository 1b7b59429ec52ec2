"""What the person sees while code runs, and what the model is told afterwards."""

from collections.abc import Sequence
from typing import Any

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, count, strip_ansi
from seshat_jupyter.runtime.execution.capture import SHOWN_CHARACTERS
from seshat_jupyter.runtime.kernels.kernel import Kernel
from seshat_jupyter.runtime.kernels.outputs import MAX_IMAGES, Execution, render, text_of
from seshat_jupyter.runtime.tool_context import ToolContext

MAX_SHOWN = 50
MAX_CHARACTERS = 12_000

_ENDINGS = {
    "ok": "ran",
    "error": "failed",
    "timeout": "timed out",
    "died": "lost its kernel",
    "interrupted": "was interrupted",
}


class Audience:
    """Streams one call's outputs to the person, up to what a page can bear."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._room, self._shown = SHOWN_CHARACTERS, 0
        self._update: Json | None = None

    def __call__(self, output: Json) -> None:
        kind = output["output_type"]
        if output.get("data", {}).keys() - {"text/plain"}:
            if kind == "update_display_data":
                self._update = output["data"]
            else:
                self._show(output["data"])
        elif self._room > 0:
            text = text_of(output, self._context.privacy.redact_data)
            text = strip_ansi(text[: self._room]) + "\n" * (kind != "stream")
            self._room -= len(text)
            self._context.progress(text + "\n[… the rest is not shown …]\n" * (self._room <= 0))

    def settle(self) -> None:
        """Show where an updating display ended, as its every frame would fill the page."""
        if update := self._update:
            self._update = None
            self._show(update)

    def _show(self, data: dict[str, Any]) -> None:
        self._shown += 1
        if self._shown <= MAX_SHOWN:
            self._context.show(data)
        elif self._shown == MAX_SHOWN + 1:
            self._context.show({"text/plain": f"[Only the first {MAX_SHOWN} displays are shown.]"})


def report(
    context: ToolContext,
    kernel: Kernel,
    runs: Sequence[tuple[str, Execution]],
    ending: str = "",
    failed: bool = False,
) -> ToolResult:
    """Describe labelled runs. `ending` holds none of the user's data."""
    told, private = [f"Kernel {kernel.id} ({kernel.name})"], [f"Kernel {kernel.id}"]
    images: list[Image] = []
    share = MAX_CHARACTERS // max(1, sum(bool(run.outputs) for _, run in runs))
    for label, run in runs:
        head = f"{label} {_ENDINGS[run.status]} ({run.seconds:.2f} s). {run.note}".strip()
        room = max(share, 100 if run.status == "ok" else 1_000)
        text, found = render(
            run.outputs, room, MAX_IMAGES - len(images), context.privacy.redact_data
        )
        images += found
        told += [head, text]
        names = (output.get("ename", "") for output in run.outputs)
        errors = "".join(f" Error: {name}." for name in set(names) if name.isidentifier())
        private.append(f"{head}{errors} {count(len(run.outputs), 'output')}, withheld from you.")

    def joined(lines: list[str]) -> str:
        return f"{clip(chr(10).join(filter(None, lines)), 2 * MAX_CHARACTERS)}\n{ending}".strip()

    failed = failed or any(run.status != "ok" for _, run in runs)
    return ToolResult(joined(told), failed, tuple(images), without_values=joined(private))
