"""`%agent`, `%%agent` and `%agent_fix`."""

from collections.abc import Callable, Mapping

from seshat_jupyter.analysis.flags import leading_flags, variable_name
from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.results import Response
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.kept_cells import UNFINISHED, AgentCell
from seshat_jupyter.kernel.sidebar.notebook_state import with_open_notebook
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE
from seshat_jupyter.runtime.execution.steps import bind_response
from seshat_jupyter.runtime.loop.repair import NOT_CHECKED, repair_task, repaired_code
from seshat_jupyter.runtime.loop.start import run_task
from seshat_jupyter.runtime.loop.task import Task, ran_cleanly
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.kept import split_cell
from seshat_jupyter.views.html import note

# What the Keep button does, where a turn has one.
Keep = Callable[[], str] | None


def agent(host: KernelHost, line: str, body: str | None) -> None:
    flags, first_line = leading_flags("agent", line)
    name = variable_name(flags)
    if body is None:
        response, _ = _ask(host, Task(first_line), flags)
    else:
        text, block = split_cell(body)
        prompt = f"{first_line}\n{text}".strip()
        response = _run_cell(host, AgentCell(host, prompt, block), prompt, flags)
    if name:
        bind_response(host.state, name, response)
    if response.stop_reason != "end_turn":
        raise TurnError(response.detail)


def fix(host: KernelHost, line: str) -> None:
    flags, hint = leading_flags("agent_fix", line)
    if (failed := host.history.last_error) is None:
        raise TurnError("There is no error to fix.")
    task = repair_task(*failed, hint, host.shell.user_ns)
    response, checkpoint = _ask(host, task, flags)
    if response.stop_reason != "end_turn":
        raise TurnError(response.detail)
    if checkpoint is None or not ran_cleanly(checkpoint):
        raise TurnError(NOT_CHECKED)
    host.history.last_error = None
    host.shell.set_next_input(repaired_code(checkpoint, host.shell.user_ns))
    host.frontend.show(note("The repair ran without an error. Its code is in the next cell."))


def _run_cell(host: KernelHost, cell: AgentCell, prompt: str, flags: Mapping[str, str]) -> Response:
    if not flags.keys() & {"fresh", "no_keep"} and (response := cell.answer_without_asking()):
        return response
    host.state.require_idle()
    retraction = cell.take_back_earlier_runs()

    def settle(checkpoint: Checkpoint | None, response: Response | None) -> Keep:
        finished = response is not None and response.stop_reason == "end_turn"
        refused = response is not None and _was_refused(response, planning="plan" in flags)
        # A refusal must not be replayed as if it were the answer.
        answered = checkpoint is not None and finished and (bool(checkpoint.steps) or not refused)
        if checkpoint is None or not (answered or checkpoint.names):
            retraction.cancel(checkpoint)
            return None
        checkpoint.replaced = retraction
        if response and finished:
            cell.finish(checkpoint, response, keeping="no_keep" not in flags)
            return None
        run, block = cell.own(checkpoint), cell.block_for(checkpoint, UNFINISHED)
        return None if "no_keep" in flags else lambda: cell.keep_unfinished(run, block)

    return _ask(host, Task(prompt), flags, settle)[0]


def _was_refused(response: Response, planning: bool) -> bool:
    approved = any(c.call.name == EXIT_PLAN_MODE and c.status == "done" for c in response.calls)
    return (planning and not approved) or any(c.status == "denied" for c in response.calls)


def _ask(
    host: KernelHost,
    task: Task,
    flags: Mapping[str, str],
    settle: Callable[[Checkpoint | None, Response | None], Keep] = lambda *_: None,
) -> tuple[Response, Checkpoint | None]:
    """Run a turn and offer to undo it. `settle` is told how it went, however it ended."""
    session = host.state
    session.require_idle()
    host.remember_session()  # Also beforehand, in case the kernel dies meanwhile.
    earlier, response = list(session.timeline.done[-1:]), None
    settings = {"model": flags.get("model"), "permission_mode": flags.get("mode")}
    settings["profile"] = flags.get("profile")
    settings["plan_mode"] = "on" if "plan" in flags else None
    try:
        task = with_open_notebook(host, task) if host.feed else task
        with host.person.watching() as view:
            response = run_task(session, task, view, settings)
    finally:
        checkpoint = next((c for c in session.timeline.done[-1:] if c not in earlier), None)
        finished = response is not None and response.stop_reason == "end_turn"
        keep_it = settle(checkpoint, response)
        if checkpoint and checkpoint.all_names:
            host.undo_offers.in_cell(checkpoint, finished, keep_it)
            host.offer_undo(checkpoint, finished)
        host.remember_session()
    return response, checkpoint
