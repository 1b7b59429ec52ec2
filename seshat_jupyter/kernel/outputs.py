"""What one step of the agent's code put out, as the outputs of a notebook cell."""

from collections.abc import Callable
from typing import Any

from seshat_jupyter.kernel.link import carriable
from seshat_jupyter.runtime.execution.runner import Execution
from seshat_jupyter.store.checkpoints import Step

Json = dict[str, Any]


class StepOutputs:
    """`on_change` is told the position of an output that changed."""

    def __init__(self, step: Step, redact: Callable[[str], str]) -> None:
        self.step = step
        self._redact = redact
        self._cleared = 0
        self._clear_at_next = False
        self.on_change: Callable[[int], None] = lambda position: None
        self._outputs: list[Json] = []
        self._shown_as: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self._outputs)

    def __getitem__(self, position: int) -> Json:
        output = self._outputs[position]
        if "text" not in output:
            return dict(output)
        # Each write was redacted alone, which misses a secret that was written in pieces.
        return output | {"text": self._redact("".join(output["text"]))}

    def left(self) -> list[Json]:
        """What a cell would show in the end, after any `clear_output`."""
        return [self[position] for position in range(self._cleared, len(self))]

    def clear(self, wait: bool) -> None:
        self._clear_at_next = wait
        self._cleared = self._cleared if wait else len(self)

    def write(self, text: str, is_stdout: bool) -> None:
        name = "stdout" if is_stdout else "stderr"
        is_open = len(self) > self._cleared and not self._clear_at_next
        if is_open and self._outputs[-1].get("name") == name:
            self._outputs[-1]["text"].append(text)
            self.on_change(len(self) - 1)
        else:
            self._add({"output_type": "stream", "name": name, "text": [text]})

    def display(self, message: Json) -> None:
        content = message["content"]
        shown = {"data": content["data"], "metadata": carriable(content.get("metadata") or {})}
        display_id = (content.get("transient") or {}).get("display_id")
        if message["msg_type"] == "update_display_data":
            for position in self._shown_as.get(display_id or "", ()):
                self._outputs[position] |= shown
                self.on_change(position)
            return
        if display_id:
            self._shown_as.setdefault(display_id, []).append(len(self))
        self._add({"output_type": "display_data", **shown})

    def mark_result(self) -> None:
        """The latest display was the value of the last expression."""
        if self._outputs and self._outputs[-1]["output_type"] == "display_data":
            self._outputs[-1] |= {"output_type": "execute_result", "execution_count": None}

    def finish(self, execution: Execution) -> None:
        if execution.error is None:
            return
        failure, name = execution.failure, execution.step.error
        self._add({
            "output_type": "error",
            "ename": name,
            "evalue": execution.redact(failure.message) if failure else "",
            "traceback": execution.redact(str(failure or name)).split("\n"),
        })  # fmt: skip

    def _add(self, output: Json) -> None:
        if self._clear_at_next:
            self.clear(wait=False)
        self._outputs.append(output)
        self.on_change(len(self) - 1)
