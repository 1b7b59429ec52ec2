"""The part that lives in a subagent's kernel. It runs calls that the parent has already cleared."""

import json
import pickle
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.effects.file_watch import Seen
from seshat_jupyter.kernel.recent_cells import CellHistory
from seshat_jupyter.kernel.runner import KernelRunner
from seshat_jupyter.policy.agent_guard import agent_code
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.runtime.calls.invocation import Invocation
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.state.host import Host
from seshat_jupyter.runtime.state.models import ModelPool
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.subagents import copies, mailbox
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.surface import Filters
from seshat_jupyter.store.checkpoints import Checkpoint, Step
from seshat_jupyter.tools import builtin_tools


@dataclass(eq=False)
class _WorkerTurn(TurnState):
    """Its changes to files are the parent's to undo."""

    seen: list[Seen] = field(default_factory=list)

    def record_files(self, seen: Seen, step: Step | None) -> None:
        self.seen.append(seen)
        if step and seen.effects:
            step.lost.append("its changes to files")


class Worker:
    def __init__(self, runner: CodeRunner) -> None:
        here = Path.cwd()
        host = Host(
            here, here, runner, ModelPool(), None, None, "", None, lambda _: {}, (), ToolContext
        )
        settings = Settings(save_sessions=False)
        self._session = SessionState(host, settings, Registry(builtin_tools()), Filters())
        self._loaded: set[Path] = set()

    def answer(self, request: dict[str, Any], folder: Path) -> ToolResult:
        session, runner = self._session, self._session.host.runner
        session.privacy.level = request["privacy"]
        try:
            for path in request["copies"]:
                if path not in self._loaded:
                    self._loaded.add(path)
                    copies.unpack(path, runner.namespace, runner.sources)
            session.privacy.learn_secrets()
            if "names" in request:
                said = copies.pack(session.privacy, runner.sources, request["names"], request["to"])
                return ToolResult(session.privacy.redact(said))
        except ToolError as error:
            return ToolResult(str(error), True, without_values=error.without_values)
        return session.privacy.redact_result(self._call(request, folder))

    def _call(self, request: dict[str, Any], folder: Path) -> ToolResult:
        tool, arguments = self._session.tools.named(request["tool"]), request["arguments"]
        checkpoint = Checkpoint(tool.name, began=request["began"])
        turn = _WorkerTurn(
            self._session, {"undo_disk": request["undo_disk"]}, ThreadBridge(), checkpoint
        )
        pause = mailbox.RemotePause(folder) if request["pauses"] else None
        intent = Intent.of(tool, tool.effects(arguments), self._session.host.workspace)
        context = ToolContext(turn, "", intent, request["prepared"], pause)
        invocation = Invocation(tool, turn, context, arguments)
        try:
            with agent_code():
                turn.thread.serve(invocation.run())
        finally:
            mailbox.report(folder, turn.seen, checkpoint.steps)
        assert invocation.result
        return invocation.result


_workers: list[Worker] = []


def serve(folder: str) -> None:
    if not _workers:
        shell = get_ipython()
        _workers.append(Worker(KernelRunner(shell, CellHistory(shell))))
    result = _workers[0].answer(
        pickle.loads(Path(folder, mailbox.REQUEST).read_bytes()), Path(folder)
    )
    # JSON, because the parent must not run what this process makes.
    Path(folder, mailbox.REPLY).write_text(json.dumps(asdict(replace(result, view=None))))
