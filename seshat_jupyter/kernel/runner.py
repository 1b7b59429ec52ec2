"""Runs the agent's code in the person's namespace, so that it behaves as their own cell would.

A nested `run_cell` would swallow interrupts, fail on `await` and hide the last expression.
"""

import ast
import contextlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from types import CodeType
from typing import Any

from seshat_jupyter.core.text import clip
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.kernel.link import carriable
from seshat_jupyter.kernel.outputs import StepOutputs
from seshat_jupyter.kernel.recent_cells import CellHistory
from seshat_jupyter.runtime.execution.capture import SHOWN_CHARACTERS, capture_streams, is_captured
from seshat_jupyter.runtime.execution.runner import (
    BeforeStatement,
    CodeRunner,
    Execution,
    RanCell,
    Watched,
)
from seshat_jupyter.store.checkpoints import Step

_TEXTUAL = re.compile(r"^text/|(json|xml|javascript)$")


class KernelRunner(CodeRunner):
    shows_output = True

    def __init__(self, shell: Any, history: CellHistory) -> None:
        super().__init__(shell.user_ns)
        self._shell = shell
        self._history = history
        self.sources = history.sources
        self.on_step: Callable[[StepOutputs], None] | None = None
        self._outputs: StepOutputs | None = None

    def run(
        self, step: Step, redact: Redact, watched: Watched, before: BeforeStatement | None = None
    ) -> Execution:
        if self.on_step is None or self._outputs is not None:
            return super().run(step, redact, watched, before)
        self._outputs = outputs = StepOutputs(step, redact)
        self.on_step(outputs)
        try:
            # Outermost, so that it hears only what the person would see: redacted and bounded.
            with capture_streams(outputs.write, str, echo=True):
                execution = super().run(step, redact, watched, before)
        finally:
            self._outputs = None
        outputs.finish(execution)
        return execution

    @property
    def hidden(self) -> Mapping[str, object]:
        return dict(self._shell.user_ns_hidden)

    def recent_cells(self) -> Sequence[RanCell]:
        return self._history.recent()

    def running_cell(self) -> str:
        return str(self._shell.history_manager.input_hist_parsed[-1])

    def as_python(self, code: str) -> str:
        code = super().as_python(code)
        try:
            return str(self._shell.transform_cell(code))
        except Exception:
            return code  # Parsing it then reports the problem as part of the result.

    def outside_any_cell(self) -> AbstractContextManager[None]:
        """No cell shows the output, so a display need not wait for what was printed before it."""
        return _replaced(self._shell.display_pub, "_flush_streams", lambda: None)

    def _parse(self, code: str) -> tuple[ast.Module, str]:
        tree, filename = super()._parse(code)
        return self._shell.transform_ast(tree), filename

    def _compile(self, node: ast.Module | ast.Expression, filename: str, mode: str) -> CodeType:
        with self._shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            return self._shell.compile(node, filename, mode)  # type: ignore[no-any-return]

    def _show(self, value: object, execution: Execution) -> None:
        from IPython.display import display

        shown = len(self._outputs or ())
        display(value)
        if self._outputs and len(self._outputs) == shown + 1:
            self._outputs.mark_result()

    @contextlib.contextmanager
    def _displaying(self, execution: Execution) -> Iterator[None]:
        shell, publisher = self._shell, self._shell.display_pub

        def record_error(exc_tuple: Any = None, *args: object, **kwargs: object) -> None:
            # IPython reports a failing __repr__ this way, and then carries on.
            if error := (exc_tuple or sys.exc_info())[1]:
                execution.error = error

        with contextlib.ExitStack() as stack:
            stack.enter_context(_replaced(shell, "showtraceback", record_error))
            stack.enter_context(_replaced(shell, "ask_exit", sys.exit))  # It ends only the step.
            # %load and %recall would overwrite the cell that holds the prompt.
            stack.enter_context(_replaced(shell, "set_next_input", lambda text, **_: print(text)))
            if hasattr(publisher, "register_hook"):
                updated: dict[str, Any] = {}
                stack.callback(_add_updates, execution, updated)
                hook = partial(_collect, execution, self._outputs, updated)
                publisher.register_hook(hook)
                stack.callback(publisher.unregister_hook, hook)
                # Colab's ipykernel does not show this message to hooks.
                clear = partial(_clear, publisher.clear_output, self._outputs)
                stack.enter_context(_replaced(publisher, "clear_output", clear))
            else:
                stack.enter_context(super()._displaying(execution))
            stack.callback(_flush_figures)
            yield


def _clear(usual: Callable[[bool], None], outputs: StepOutputs | None, wait: bool = False) -> None:
    """From a step, the usual one would wipe the whole turn, the approval cards included."""
    if not is_captured():
        usual(wait)
    elif outputs is not None:
        outputs.clear(bool(wait))


def _add_updates(execution: Execution, updated: dict[str, Any]) -> None:
    """Of a display that was redrawn, the person is left with the last state."""
    for bundle in updated.values():
        execution.add_text("[An earlier display now shows:]\n", repeatable=False)
        execution.add_display(bundle, repeatable=False)


def _collect(
    execution: Execution,
    outputs: StepOutputs | None,
    updated: dict[str, Any],
    message: dict[str, Any],
) -> dict[str, Any] | None:
    """Copy a display for the model, and bound it for the person."""
    if not is_captured():
        return message
    data = carriable(message["content"]["data"])
    if isinstance(data.get("text/plain"), str):
        data["text/plain"] = clip(data["text/plain"], SHOWN_CHARACTERS)
    if message["msg_type"] == "display_data":
        execution.add_display(data)
    else:
        updated[str(message["content"].get("transient"))] = data
    message["content"]["data"] = {
        kind: _redacted(value, execution.redact) if _TEXTUAL.search(kind) else value
        for kind, value in data.items()
    }
    if outputs is not None:
        outputs.display(message)
    return message


def _redacted(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value


def _flush_figures() -> None:
    inline = sys.modules.get("matplotlib_inline.backend_inline")
    if inline and "matplotlib.pyplot" in sys.modules:
        inline.flush_figures()


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    own = vars(owner)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(before)
