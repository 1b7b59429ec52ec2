"""Runs tasks in the order of their dependencies, several at a time."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from seshat_jupyter.core.boards import Row
from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, shorten, unknown_name
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.subagents.manager import USUAL_TURNS, take_copies
from seshat_jupyter.runtime.subagents.own_kernel import Copies
from seshat_jupyter.runtime.subagents.subagent import Kind, Subagent
from seshat_jupyter.tools.agents.assignments import Assignment
from seshat_jupyter.tools.agents.managers import manager_of

MAX_TASKS = 30
_REPORT_CHARACTERS = 10_000


@dataclass
class _Task:
    given: Assignment
    handed: Copies | None = None
    agent: Subagent | None = None
    skipped: str = ""

    @property
    def needs(self) -> list[str]:
        return self.given.get("depends_on", [])

    @property
    def status(self) -> str:
        return self.agent.status if self.agent else "skipped" if self.skipped else "pending"

    def report(self) -> ToolResult:
        said = f"Skipped: {self.skipped}"
        return self.agent.new_output() if self.agent else plain(said)


class Coordination:
    def __init__(self, origin: TurnState, tasks: Sequence[Assignment]) -> None:
        self._origin = origin
        self._manager = manager_of(origin.session)
        _check(tasks)
        for task in tasks:
            self._manager.check(origin, task["prompt"], task.get("max_turns", USUAL_TURNS))
        self._tasks = {task["id"]: _Task(task) for task in tasks}

    @property
    def agents(self) -> list[Subagent]:
        return [task.agent for task in self._tasks.values() if task.agent]

    async def run(self, parallel: int, seconds: float) -> ToolResult:
        self._manager.require_room(self._origin)
        try:
            # All at once: a bad name stops everything before anything is spent.
            for task in self._tasks.values():
                task.handed = await take_copies(self._origin, task.given.get("variables", ()))
            self._manager.begin_board(self._origin)
            started = self._origin.seconds  # This clock stops while the person decides.
            while running := self._advance(parallel):
                if (left := seconds - (self._origin.seconds - started)) <= 0:
                    if not any(agent.waiting for agent in self.agents):
                        break
                    left = 1
                await asyncio.wait(running, timeout=left, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in self._pending():
                task.skipped = "the time ran out (timeout_minutes)."
            for task in self._tasks.values():
                if task.handed and not task.agent:
                    task.handed.discard()
            self._manager.pending.pop(self, None)
            await asyncio.gather(*(agent.stop() for agent in self.agents))
            self._manager.show()
        return self._report()

    def _pending(self) -> list[_Task]:
        return [task for task in self._tasks.values() if task.status == "pending"]

    def _advance(self, parallel: int) -> list[asyncio.Task[None]]:
        """Skip and start what can be, and return what runs."""
        while doomed := [(t, n) for t in self._pending() for n in t.needs if self._is_lost(n)]:
            for task, need in doomed:
                task.skipped = f"it needs {need}, which did not complete."
        for task in sorted(self._pending(), key=lambda task: -task.given.get("priority", 5)):
            ready = all(self._tasks[need].status == "completed" for need in task.needs)
            if ready and len(running := self._running()) < parallel:
                try:
                    self._start(task)
                except ToolError as error:
                    if not running:  # Otherwise there is room once one of ours has ended.
                        task.skipped = str(error)
                        return self._advance(parallel)
        depth = len(self._origin.lineage) - 1
        self._manager.pending[self] = [
            Row(f"{task.given['id']}: {shorten(task.given['prompt'], 80)}", "pending", "", depth)
            for task in self._pending()
        ]
        self._manager.show()
        return self._running()

    def _is_lost(self, id: str) -> bool:
        return self._tasks[id].status in ("failed", "stopped", "skipped")

    def _running(self) -> list[asyncio.Task[None]]:
        return [agent.task for agent in self.agents if agent.task and agent.status == "running"]

    def _start(self, task: _Task) -> None:
        given, privacy = task.given, self._origin.session.privacy
        parts = [given["prompt"]]
        for need in task.needs:
            report = privacy.for_model(self._tasks[need].report()).text
            parts.append(f'<report task="{need}">\n{clip(report, _REPORT_CHARACTERS)}\n</report>')
        kind = Kind(given.get("agent_type", "general"), nickname=given["id"])
        turns = given.get("max_turns", USUAL_TURNS)
        prompt = "\n\n".join(parts)
        self._manager.require_room(self._origin)
        self._manager.pending.pop(self, None)
        task.agent = self._manager.launch(self._origin, kind, prompt, task.handed, turns, False)
        task.agent.description = shorten(given["prompt"], 80)

    def _report(self) -> ToolResult:
        counts = Counter(task.status for task in self._tasks.values())
        head = f"Tasks: {', '.join(f'{n} {status}' for status, n in counts.items())}."
        reports = {id: task.report() for id, task in self._tasks.items()}
        text = [f"## {id}\n{report.text}" for id, report in reports.items()]
        private = [f"## {id}\n{report.without_values}" for id, report in reports.items()]
        return ToolResult(
            "\n\n".join([head, *text]),
            not counts["completed"],
            without_values="\n\n".join([head, *private]),
        )


def _check(tasks: Sequence[Assignment]) -> None:
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise PlainError(f"Give 1 to {MAX_TASKS} tasks, not {len(tasks)}.")
    ids = Counter(task["id"] for task in tasks)
    for id, times in ids.items():
        if times > 1 or not id.strip() or len(id) > 40:
            raise PlainError(f"Each task needs a short id of its own, unlike {shorten(id, 60)!r}.")
    graph = {task["id"]: task.get("depends_on", []) for task in tasks}
    for need in (need for needs in graph.values() for need in needs if need not in ids):
        raise PlainError(unknown_name("task", need, ids))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as cycle:
        raise PlainError(f"These tasks wait for each other: {' → '.join(cycle.args[1])}.") from None
