"""`%agent`, `%%agent` and `%agent_fix`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from seshat_jupyter.analysis.flags import leading_flags, variable_name
from seshat_jupyter.core.errors import ConfigError, TurnError
from seshat_jupyter.core.results import Response
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.sidebar.notebook_state import with_open_notebook
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE
from seshat_jupyter.runtime.loop.start import run_task
from seshat_jupyter.runtime.loop.task import Task, ran_cleanly
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views.html import note

if TYPE_CHECKING:
    from seshat_jupyter.kernel.kept_cells import AgentCell

# What the Keep button does, where a turn has one.
Keep = Callable[[], str] | None

_ASKING = {"fresh", "no_keep"}


def agent(host: KernelHost, line: str, body: str | None) -> None:
    flags, first_line = leading_flags("agent", line)
    name = variable_name(flags)
    if body is None:
        response, _ = _ask(host, Task(first_line), flags)
    else:
        from seshat_jupyter.kernel.kept_cells import AgentCell, replay_without_a_session
        from seshat_jupyter.store.kept import split_cell

        text, block = split_cell(body)
        prompt = f"{first_line}\n{text}".strip()
        try:
            cell = AgentCell(host, prompt, block)
        except ConfigError as problem:
            if not block or not block.answers(prompt) or flags.keys() & _ASKING:
                raise
            response = replay_without_a_session(host, block, problem)
            host.shell.user_ns |= {name: response} if name else {}
            return
        response = _run_cell(host, cell, prompt, flags)
    if name:
        from seshat_jupyter.runtime.execution.steps import bind_response

        bind_response(host.state, name, response)
    if response.stop_reason != "end_turn":
        raise TurnError(response.detail)


def fix(host: KernelHost, line: str) -> None:
    from seshat_jupyter.kernel.failed_cell import part_that_stands
    from seshat_jupyter.runtime.loop.repair import NOT_CHECKED, repair_task, repaired_code
    from seshat_jupyter.runtime.undo.kept_code import keep

    flags, hint = leading_flags("agent_fix", line)
    host.history.forget_deleted(host.frontend.request)
    if (failed := host.history.last_error) is None:
        # No failure, because a line that is left in the notebook must not stop Run All.
        host.frontend.show(note("There is no error to fix."))
        return
    task = repair_task(*failed, part_that_stands(host, failed[0]), hint, host.shell.user_ns)
    response, checkpoint = _ask(host, task, flags)
    if response.stop_reason != "end_turn":
        raise TurnError(response.detail)
    if checkpoint is None or not ran_cleanly(checkpoint):
        raise TurnError(NOT_CHECKED)
    host.history.last_error = None
    kept = keep(checkpoint.steps, checkpoint.standing_calls, host.shell.user_ns)
    host.state.timeline.note_kept(kept)
    added = host.editor.add_cell(repaired_code(task, kept))
    where = "The next cell has" if added else "Above is"
    said = f"The repair has run. {where} the whole code: put it in place of the failed one."
    host.frontend.show(note(" ".join([said, *kept.remarks])))


def _run_cell(
    host: KernelHost, cell: "AgentCell", prompt: str, flags: Mapping[str, str]
) -> Response:
    from seshat_jupyter.kernel.kept_cells import UNFINISHED

    if not flags.keys() & _ASKING and (response := cell.answer_without_asking()):
        return response
    host.state.require_idle()
    asking, keeping = cell.begin_asking(), "no_keep" not in flags

    def settle(checkpoint: Checkpoint | None, response: Response | None) -> Keep:
        ended = response is not None and response.stop_reason == "end_turn"
        # A refusal must not be replayed as if it were the answer.
        answered = response and ended and not _was_refused(response, checkpoint, "plan" in flags)
        if checkpoint is None or not (answered or checkpoint.names):
            asking.retraction.cancel(checkpoint)
            return None
        checkpoint.replaced = asking.retraction
        calls, text = (response.calls, response.text) if response and answered else ((), UNFINISHED)
        block = cell.block_for(asking, checkpoint, calls, text) if keeping else None
        if answered:
            cell.finish(checkpoint, block)
            return None
        run = cell.own(checkpoint)
        return partial(cell.keep_unfinished, run, block) if block else None

    return _ask(host, Task(prompt, asking.background, keeps_answer=keeping), flags, settle)[0]


def _was_refused(response: Response, checkpoint: Checkpoint | None, planning: bool) -> bool:
    """A no that the model then found another way around, with the person's yes, is none."""
    calls = response.calls
    if planning and not any(c.call.name == EXIT_PLAN_MODE and c.status == "done" for c in calls):
        return True
    steps = {step.code: step for step in checkpoint.steps} if checkpoint else {}
    refused = False
    for record in calls:
        name, status = record.call.name, record.status
        step = steps.get(str(record.call.arguments.get("code")))
        if status == "denied" or (step and step.error == "Denied"):
            refused = True
        elif name == "sql_execute":
            refused = status != "done"
        elif status == "done" and (name == "load_table" or (step and step.stands)):
            refused = False
    return refused


def _ask(
    host: KernelHost,
    task: Task,
    flags: Mapping[str, str],
    settle: Callable[[Checkpoint | None, Response | None], Keep] = lambda *_: None,
) -> tuple[Response, Checkpoint | None]:
    """Run a turn and offer to undo it. `settle` is told how it went, however it ended."""
    session = host.state
    session.require_idle()
    if "model" not in flags:
        host.ask_for_a_lost_key()
    host.remember_session()  # Also beforehand, in case the kernel dies meanwhile.
    earlier, response = session.timeline.latest, None
    settings = {"model": flags.get("model"), "permission_mode": flags.get("mode")}
    settings["profile"] = flags.get("profile")
    settings["plan_mode"] = "on" if "plan" in flags else None
    try:
        task = with_open_notebook(host, task) if host.feed else task
        with host.person.watching() as view:
            response = run_task(session, task, view, settings)
    finally:
        checkpoint = None if session.timeline.latest is earlier else session.timeline.latest
        finished = response is not None and response.stop_reason == "end_turn"
        keep_it = settle(checkpoint, response)
        if checkpoint and checkpoint.all_names:
            host.undo_offers.in_cell(checkpoint, finished and not keep_it, keep_it)
            host.offer_undo(checkpoint, finished)
        host.remember_session()
    return response, checkpoint
