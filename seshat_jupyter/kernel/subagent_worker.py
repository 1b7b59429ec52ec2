"""The part that lives in a subagent's kernel. It runs calls that the parent has already cleared."""

import json
import pickle
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.settings import Settings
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
from seshat_jupyter.runtime.subagents import copies
from seshat_jupyter.runtime.subagents.own_kernel import REPLY, REQUEST
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.surface import Filters
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.tools import builtin_tools


class Worker:
    def __init__(self, runner: CodeRunner) -> None:
        here = Path.cwd()
        host = Host(
            here, here, runner, ModelPool(), None, None, "", None, lambda _: {}, (), ToolContext
        )
        settings = Settings(save_sessions=False)
        self._session = SessionState(host, settings, Registry(builtin_tools()), Filters())
        self._loaded: set[Path] = set()

    def answer(self, request: dict[str, Any]) -> ToolResult:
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
        return session.privacy.redact_result(self._call(request))

    def _call(self, request: dict[str, Any]) -> ToolResult:
        tool, arguments = self._session.tools.named(request["tool"]), request["arguments"]
        turn = TurnState(self._session, {}, ThreadBridge(), Checkpoint(tool.name))
        intent = Intent.of(tool, tool.effects(arguments), self._session.host.workspace)
        context = ToolContext(turn, "", intent, request["prepared"])
        invocation = Invocation(tool, turn, context, arguments)
        with agent_code():
            turn.thread.serve(invocation.run())
        assert invocation.result
        return invocation.result


_workers: list[Worker] = []


def serve(folder: str) -> None:
    if not _workers:
        shell = get_ipython()
        _workers.append(Worker(KernelRunner(shell, CellHistory(shell))))
    result = _workers[0].answer(pickle.loads(Path(folder, REQUEST).read_bytes()))
    # JSON, because the parent must not run what this process makes.
    Path(folder, REPLY).write_text(json.dumps(asdict(replace(result, view=None))))
