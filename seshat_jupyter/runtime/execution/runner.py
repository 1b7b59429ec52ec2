"""Runs Python in a namespace, as a notebook cell would. The kernel's runner builds on this one."""

import ast
import asyncio
import contextlib
import dis
import inspect
import io
import itertools
import linecache
import sys
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import STEP_FILE_PREFIX, replace_surrogates
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.runtime.execution.capture import as_seen, capture_streams
from seshat_jupyter.runtime.execution.failures import Failure, describe_failure
from seshat_jupyter.runtime.execution.wide_tables import WideTables
from seshat_jupyter.store.checkpoints import Step
from seshat_jupyter.store.repeatable import PRINTED_CHARACTERS, comparable
from seshat_jupyter.system.bounded_text import BoundedText

MAX_IMAGES = 4

Watched = Callable[[], contextlib.AbstractContextManager[None]]
BeforeStatement = Callable[[CodeType], None]

_step_numbers = itertools.count(1)


class RanCell(NamedTuple):
    """A cell that the person ran."""

    number: int | None
    source: str
    failure: Failure | None = None


@dataclass
class Execution:
    """What a piece of code put out, and how it ended. `step` is the part that is kept."""

    step: Step
    redact: Redact
    text: BoundedText = field(default_factory=lambda: BoundedText(1_000_000, 20_000))
    images: list[Image] = field(default_factory=list)
    error: BaseException | None = None
    _repeatable: dict[int, list[str]] = field(default_factory=dict)  # By statement.
    _room: int = 20 * PRINTED_CHARACTERS

    def __post_init__(self) -> None:
        self.tables = WideTables(self.redact)

    @property
    def interrupted(self) -> bool:
        return isinstance(self.error, KeyboardInterrupt)

    @property
    def failure(self) -> Failure | None:
        return None if self.error is None or self.interrupted else describe_failure(self.error)

    def add_text(self, text: str, repeatable: bool = True) -> None:
        """Add output. Warnings and progress bars on stderr are not `repeatable`."""
        self._add(text, self.tables.widen(text), repeatable)

    def add_display(self, bundle: Mapping[str, Any], repeatable: bool = True) -> None:
        from seshat_jupyter.data.displays.bundles import bundle_text, picture_in

        # Kept code has a hash of this text, so it must not follow the wording for the model.
        plain = str(bundle.get("text/markdown") or bundle.get("text/plain") or ", ".join(bundle))
        is_plain = bundle == {"text/plain": plain}
        if (told := self.tables.widen(plain)) == plain and not is_plain:
            told = bundle_text(bundle, self.redact)
        picture = picture_in(bundle)
        self._add(f"{plain}\n", f"{told}\n", repeatable and not picture)
        if picture:
            self.add_image(*picture)

    def _add(self, text: str, told: str, repeatable: bool) -> None:
        self.text.add(told)
        self.step.showed_more |= told != text
        if repeatable and self._room > 0 and (printed := self.step.printed_by):
            self._repeatable.setdefault(len(printed) - 1, []).append(text[: self._room])
            self._room -= len(text)

    def settle(self, began: float) -> None:
        step = self.step
        step.error = type(self.error).__name__ if self.error else ""
        for index, texts in self._repeatable.items():
            step.printed_by[index] = comparable("".join(texts), began)[:PRINTED_CHARACTERS]
        self._repeatable.clear()

    @property
    def output(self) -> str:
        return as_seen(str(self.text)).rstrip().lstrip("\n")

    def add_image(self, data: bytes | str, media_type: str) -> None:
        from seshat_jupyter.documents.images import fit_image

        self.step.made_figure = True
        if len(self.images) < MAX_IMAGES and (image := fit_image(data, media_type)):
            self.images.append(image)


class CodeRunner:
    """Runs code in a plain dict, with its output captured and not printed."""

    shows_output = False
    """Whether the person sees output as the code runs."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.sources: list[str] = []  # All the code that has run in it, oldest first.
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def hidden(self) -> Mapping[str, object]:
        """Names that the host put in the namespace, with their values."""
        return {}

    def variables(self) -> dict[str, object]:
        from seshat_jupyter.data.namespace import user_variables

        return user_variables(self.namespace, self.hidden)

    def recent_cells(self) -> Sequence[RanCell]:
        return ()

    def running_cell(self) -> str:
        """The person's latest cell as Python. It joins `sources` only when it ends."""
        return ""

    def as_python(self, code: str) -> str:
        """Return the plain Python that running `code` amounts to."""
        return replace_surrogates(code).replace("\r\n", "\n").replace("\r", "\n")

    def run(
        self, step: Step, redact: Redact, watched: Watched, before: BeforeStatement | None = None
    ) -> Execution:
        """Run code and show its last expression. Errors and interrupts are part of the result."""
        execution, began = Execution(step, redact), time.time()
        with capture_streams(execution.add_text, redact, echo=self.shows_output):
            try:
                with self._displaying(execution), watched(), execution.tables.watching():
                    self._execute(execution, before)
            except BaseException as error:
                execution.error = error
        execution.settle(began)
        return execution

    def close(self) -> None:
        if self._loop:
            self._loop.close()
            self._loop = None

    def _execute(self, execution: Execution, before: BeforeStatement | None) -> None:
        step = execution.step
        tree, filename = self._parse(step.source)
        # All of it compiles first, so that a syntax error runs nothing.
        last = tree.body[-1] if tree.body else None
        compiled = [
            self._compile(ast.Expression(node.value), filename, "eval")
            if node is last and isinstance(node, ast.Expr)
            else self._compile(ast.Module([node], []), filename, "exec")
            for node in tree.body
        ]
        value = None
        for step.statement, statement in enumerate(compiled):
            step.printed_by.append("")
            if before:
                before(statement)
            try:
                value = eval(statement, self.namespace)
            except Exception as error:
                step.stopped_cleanly = _did_nothing(statement, error)
                raise
            if statement.co_flags & inspect.CO_COROUTINE:
                value = self._await(value)
        step.statement = None
        if last and value is not None and not _is_silenced(last, step.source):
            step.showed_value = True
            self._show(value, execution)

    def _parse(self, code: str) -> tuple[ast.Module, str]:
        filename = f"{STEP_FILE_PREFIX} {next(_step_numbers)}>"
        linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
        return ast.parse(code, filename), filename

    def _compile(self, node: ast.Module | ast.Expression, filename: str, mode: str) -> CodeType:
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return compile(node, filename, mode, flags, dont_inherit=True)  # type: ignore[no-any-return]

    def _show(self, value: object, execution: Execution) -> None:
        bundle = {"text/plain": repr(value)}
        if kind_of(value) == "other":  # Data prints well, and a lazy table's HTML may compute.
            from seshat_jupyter.data.displays.bundles import bundle_of

            bundle = bundle_of(value) | bundle
        execution.add_display(bundle)

    @contextlib.contextmanager
    def _displaying(self, execution: Execution) -> Iterator[None]:
        """Collect rich output: here, the matplotlib figures that the code opened."""
        before = _open_figures()
        try:
            yield
        finally:
            opened = [figure for figure in _open_figures() if figure not in before]
            for figure in opened[:MAX_IMAGES]:
                picture = io.BytesIO()
                figure.savefig(picture, format="png", bbox_inches="tight")
                execution.add_image(picture.getvalue(), "image/png")
            # Otherwise the next step would draw on them unseen. A terminal keeps its windows.
            for figure in () if self.shows_output else opened:
                sys.modules["matplotlib.pyplot"].close(figure)

    def _await(self, work: Coroutine[Any, Any, object]) -> object:
        # One loop for all steps, so that a client opened in one still works in the next.
        loop = self._loop = self._loop or asyncio.new_event_loop()
        with _host_loop_parked():
            task = loop.create_task(work)
            try:
                return loop.run_until_complete(task)
            finally:
                if task.cancel():
                    loop.run_until_complete(asyncio.wait([task], timeout=0.5))


@contextlib.contextmanager
def _host_loop_parked() -> Iterator[None]:
    """Let a second loop run on this thread. The host's own is blocked by this very call."""
    host = asyncio._get_running_loop()
    task = asyncio.current_task() if host else None
    if host and task:
        asyncio._leave_task(host, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(host)
        if host and task:
            asyncio._enter_task(host, task)


def _did_nothing(statement: CodeType, error: Exception) -> bool:
    """Whether a statement failed before it had called, assigned or looped."""
    own = error.__traceback__ and error.__traceback__.tb_next
    if own is None or own.tb_frame.f_code is not statement:
        return False
    done = [step for step in dis.get_instructions(statement) if step.offset <= own.tb_lasti]
    acting = ("CALL", "PRECALL", "STORE", "DELETE", "FOR_ITER", "IMPORT", "BEFORE", "NOP")
    in_place = any(step.opname == "BINARY_OP" and step.argrepr.endswith("=") for step in done)
    loops = any("BACKWARD" in step.opname for step in dis.get_instructions(statement))
    return not (in_place or loops or any(step.opname.startswith(acting) for step in done))


def _is_silenced(last: ast.stmt, source: str) -> bool:
    line = source.split("\n")[(last.end_lineno or 1) - 1]
    return line.encode()[last.end_col_offset :].lstrip().startswith(b";")


def _open_figures() -> list[Any]:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return [m.canvas.figure for m in helpers.Gcf.get_all_fig_managers()] if helpers else []
