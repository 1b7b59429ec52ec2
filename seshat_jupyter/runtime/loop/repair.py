"""The task behind `%agent_fix`."""

import traceback
from collections.abc import Mapping
from pathlib import Path

from seshat_jupyter.core.text import clip
from seshat_jupyter.runtime.execution.failures import Failure, describe_failure, is_notebook_frame
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.undo.kept_code import Kept

PROMPT = "Fix the cell that failed. Find the cause, then run the corrected code to check it."
NOT_CHECKED = "The repair was not checked: no corrected code ran without an error."


def repair_task(
    source: str, error: BaseException | str, ran: str, hint: str, namespace: Mapping[str, object]
) -> Task:
    """An `error` that is text is what the cell's output shows. `ran` is the part before it."""

    def background(privacy: Privacy) -> str:
        parts = [
            f"The cell that failed:\n{clip(privacy.redact(privacy.code(source)), 6_000)}",
        ]
        if ran:
            done = clip(privacy.redact(privacy.code(ran)), 3_000)
            parts.append(
                "This part of it has already run, and stays in the cell. Do not apply it again, "
                f"but run all that follows it:\n{done}"
            )
        if isinstance(error, str):
            kind, _, message = error.partition(": ")
            parts.append(f"Its error:\n{privacy.failure(Failure(kind, clip(message, 2_000)))}")
        else:
            parts.append(f"Its error:\n{privacy.failure(describe_failure(error))}")
            parts.append(_frame_variables(error, namespace, privacy))
        return "\n\n".join(filter(None, parts))

    words = f"%agent_fix {hint}".strip()
    return Task(f"{PROMPT} {hint}".strip(), background, already_ran=ran, words=words)


def repaired_code(task: Task, kept: Kept) -> str:
    """Return the whole cell, with each of its parts once."""
    return "\n".join(filter(None, [task.already_ran, kept.code]))


def _frame_variables(
    error: BaseException, namespace: Mapping[str, object], privacy: Privacy
) -> str:
    """Describe the locals of the deepest function that is the person's own, not a library's."""
    from seshat_jupyter.data.namespace import summarize_namespace, user_variables

    frames = [
        frame
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name != "<module>"
        and (is_notebook_frame(frame) or not _is_installed(frame.f_code.co_filename))
    ]
    if not frames or not (variables := user_variables(frames[-1].f_locals)):
        return ""
    privacy.redactor.learn_variables(variables)
    disclosure = privacy.disclosure(user_variables(namespace) | variables)
    listed = summarize_namespace(variables, budget=600, disclosure=disclosure)
    return f"Variables inside {frames[-1].f_code.co_name}() when it failed:\n{listed}"


def _is_installed(filename: str) -> bool:
    path, standard_library = Path(filename), Path(traceback.__file__).parent
    return "-packages" in filename or standard_library in path.parents or not path.is_absolute()
