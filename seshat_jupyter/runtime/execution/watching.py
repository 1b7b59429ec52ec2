"""Watches a step or a command for what it does outside the kernel, and records that for undo."""

import contextlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, listed, shorten
from seshat_jupyter.effects import audit, databases, lines, mentions, randomness, writers
from seshat_jupyter.effects.doors import Doors
from seshat_jupyter.effects.effect import Effect
from seshat_jupyter.effects.file_watch import FileWatch, Seen
from seshat_jupyter.effects.status import IS_DATABASE
from seshat_jupyter.effects.watch import Ask, Watch
from seshat_jupyter.runtime.execution import wide_tables
from seshat_jupyter.runtime.execution.held import held_statements
from seshat_jupyter.runtime.loop.thread_bridge import in_thread
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.store.checkpoints import WHOLE_STEP, OtherCall, Step
from seshat_jupyter.store.workspace.safe_paths import short_name
from seshat_jupyter.system.interrupts import HeldInterrupts

if TYPE_CHECKING:
    from seshat_jupyter.effects.status import FileEffect

_MOST_LASTING_LINES = 8


@dataclass
class Outside:
    """What one step or command did beyond the variables. It is complete once the watch ends."""

    workspace: Path
    source: str
    seen: Seen = field(default_factory=Seen)
    lasting: list[Effect] = field(default_factory=list)
    denied: list[tuple[Effect, str]] = field(default_factory=list)
    running: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext

    @property
    def changed_something(self) -> bool:
        return bool(self.lasting or self.seen.gap or any(not e.foreign for e in self._files))

    @property
    def changes(self) -> list[str]:
        # That a program ran is plain from the code. The end of the turn, and undo, still name it.
        lasting = (effect for effect in self.lasting if effect.kind != "program")
        said = [f"Stays done, even after undo: {effect}" for effect in lasting]
        if len(said) > _MOST_LASTING_LINES:
            said[_MOST_LASTING_LINES - 1 :] = [f"And {len(said) - _MOST_LASTING_LINES + 1} more."]
        return [*lines.change_lines(self._files, self.name), *said]

    @property
    def lost(self) -> list[str]:
        return [*self._unsaved, *(["files"] if self.seen.gap else [])]

    @property
    def _unsaved(self) -> list[str]:
        return [f"{self.name(e.path)} ({e.lost})" for e in self._files if e.lost and not e.foreign]

    @property
    def warnings(self) -> list[str]:
        said = [f"Undo cannot restore {listed(self._unsaved)}."] * bool(self._unsaved)
        if self.seen.gap:
            said.append(
                f"Undo may miss changes to files, because {self.seen.gap}. "
                "%agent_files lists what it had saved."
            )
        return [*said, *(f"Not allowed to {e.action}. {why}" for e, why in self.denied)]

    @property
    def without_values(self) -> list[str]:
        """Code may name a file, as it may build a statement, after the data."""
        own = lines.worth_saying([effect for effect in self._files if not effect.foreign])
        written = [e for e in own if all(map(self._is_written, (e.path, e.target)))]
        said = lines.change_lines(written, self.name)
        said += [f"{count(len(own) - len(written), 'other file')} changed."] * (own != written)
        if lost := sum(bool(effect.lost) for effect in own):
            said.append(f"Undo cannot restore {count(lost, 'file')}.")
        said += dict.fromkeys(
            f"Stays done: {effect.without_values}."
            for effect in self.lasting
            if effect.kind != "program"
        )
        said += (f"Not allowed: {effect.without_values}. {why}" for effect, why in self.denied)
        return said

    def added_to(self, result: ToolResult) -> ToolResult:
        """For a command, whose output has nothing else to say of what it changed."""
        changes, warnings = self.changes, self.warnings
        told = [*(["[Changed]"] * bool(changes)), *changes, *(f"Warning: {w}" for w in warnings)]
        return replace(
            result,
            text="\n".join([result.text, *told]),
            without_values="\n".join([result.without_values or "", *self.without_values]),
            changes=tuple(changes),
            warnings=tuple(warnings),
        )

    @property
    def _files(self) -> Sequence["FileEffect"]:
        return self.seen.effects

    def _is_written(self, path: str) -> bool:
        return not path or self.name(path) in self.source

    def name(self, path: str) -> str:
        return short_name(Path(path), self.workspace)


@cache
def _doors() -> Doors:
    audit.install()
    return Doors(databases.DOORS, writers.DOORS, randomness.DOORS, wide_tables.DOORS)


@contextlib.contextmanager
def watching_code(turn: TurnState, step: Step, ask: Ask | None) -> Iterator[Outside]:
    """Watch the files during the block. The code itself goes inside `running()`."""
    session = turn.session
    files, outside = session.resources.get(FileWatch), Outside(session.host.workspace, step.source)
    if files.seen:  # Kept code has called a tool, and the outer watch sees this too.
        yield outside
        return
    namespace = session.host.runner.namespace
    named = mentions.in_code(step.source, namespace)
    thread = threading.get_ident()

    def where() -> int:
        is_known = step.statement is not None and threading.get_ident() == thread
        return step.statement or 0 if is_known else WHOLE_STEP

    watch = Watch(files, outside.workspace, ask, where)

    @contextlib.contextmanager
    def running() -> Iterator[None]:
        for name in named.connections:
            watch.clear(effect := Effect("connection", name, step.code))
            watch.record(effect)
        drawing = randomness.shared_generators(watch, session.host.runner.sources)
        with _doors().watched(), watch.active(), drawing:
            yield

    outside.running = running
    try:
        _begin(turn, files, named.paths, shell=False)
        yield outside
    finally:
        with HeldInterrupts():
            session.privacy.learn_secrets()
            redact = session.privacy.redact
            lasting = [replace(e, text=redact(e.text), target=redact(e.target)) for e in watch.done]
            step.lasting = outside.lasting = lasting
            outside.denied = list(watch.denied.items())
            step.reached_out, step.unseeded = watch.reached_out, watch.unseeded
            step.held = {
                at: redact(why) for at, why in held_statements(step, watch, namespace).items()
            }
            _end(turn, files, outside, watch.programs, step)
            step.lost += outside.lost


@contextlib.asynccontextmanager
async def watching_command(
    turn: TurnState, command: str, ask: Callable[[Effect], Awaitable[str | None]] | None
) -> AsyncIterator[Outside]:
    """Watch the files while a shell command runs. One that names a file too large to save asks."""
    files, workspace = turn.session.resources.get(FileWatch), turn.session.host.workspace
    outside = Outside(workspace, command)
    if files.seen:
        yield outside
        return
    try:
        names = await in_thread(partial(mentions.paths_in, [command], str(workspace)))
        seen = await in_thread(partial(_begin, turn, files, names, shell=True))
        for path, why in seen.too_large:
            effect = Effect("file", outside.name(path), command, why)
            if ask and (refusal := await ask(effect)):
                raise ToolError(f"Not run: it may {effect.action}. {refusal}")
        text = shorten(turn.session.privacy.redact(command), 60)
        turn.checkpoint.calls.append(OtherCall("bash", text, str(Effect("program", "", text))))
        yield outside
    finally:
        await in_thread(partial(_end, turn, files, outside, True))


def _begin(turn: TurnState, files: FileWatch, names: Sequence[str], shell: bool) -> Seen:
    workspace, limit = turn.session.host.workspace, turn.settings.undo_disk
    seen = files.begin(workspace, seshat_home(), names, shell, limit, turn.checkpoint.began)
    for limit_of_the_watch in seen.limits:
        turn.warn_once(limit_of_the_watch)
    return seen


def _end(
    turn: TurnState, files: FileWatch, outside: Outside, programs: bool, step: Step | None = None
) -> None:
    notebook = turn.session.host.notebook
    seen = files.end(programs, notebook.path if notebook else None)
    # A statement says more than the file that it changed.
    written = {e.target for e in outside.lasting if e.kind == "database"}
    told = {e for e in seen.effects if e.lost == IS_DATABASE and outside.name(e.path) in written}
    outside.seen = replace(seen, effects=[e for e in seen.effects if e not in told])
    turn.record_files(outside.seen, step)
