"""Plans a refactoring for its approval card, and then makes all of it or none."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import PlannedWrite, Prepared, Preview, ToolResult
from seshat_jupyter.core.text import listed
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.documents.ipynb.edits import changes
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import write_file
from seshat_jupyter.tools.code.mentions import list_mentions
from seshat_jupyter.tools.code.project import Project, Texts
from seshat_jupyter.tools.code.report import Report
from seshat_jupyter.tools.files.file_changes import FileChange, apply_changes, diff_preview
from seshat_jupyter.tools.files.walk import Guard, shown
from seshat_jupyter.tools.notebook.access import Opened, save_rendered

_EDITOR_SECONDS = 25
_NEEDS = {
    "rename": ("old_name", "new_name"),
    "extract": ("file_path", "start_line", "end_line", "extract_name"),
    "inline": ("target_name",),
    "find_refs": ("target_name",),
}


@dataclass
class Plan:
    report: Report
    modules: list[FileChange] = field(default_factory=list)
    notebooks: list[tuple[Opened, bytes]] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)


def _question(given: Arguments) -> dict[str, Any]:
    operation = given["operation"]
    if missing := [name for name in _NEEDS[operation] if given.get(name) in (None, "")]:
        raise FileError(f"To {operation}, also give {listed(missing)}.")
    name = {"rename": "old_name", "extract": "extract_name"}.get(operation, "target_name")
    return {
        "operation": operation,
        "name": given[name],
        "line": given.get("start_line"),
        **{key: given.get(key) for key in ("new_name", "end_line", "cell")},
    }


async def prepare(context: ToolContext, given: Arguments) -> Prepared:
    question = _question(given)
    focus = context.real_path(given.get("file_path") or ".")
    project = await Project.read(context, focus, alone=given["operation"] == "extract")
    report, changed = await project.ask(path=str(focus), **question)
    if given["operation"] == "find_refs":
        return Prepared(Preview(f"Find the references to {question['name']}", "text"), Plan(report))
    if given["operation"] == "rename":
        await asyncio.to_thread(list_mentions, context, project, question["name"], report)
    plan = await asyncio.to_thread(
        _plan, context, project, focus, report, _within(project, report, changed, given)
    )
    writes = [PlannedWrite(change.path, change.before, change.after) for change in plan.modules]
    writes += [PlannedWrite(opened.path) for opened, _ in plan.notebooks]
    preview = Preview("\n".join([*plan.diff, *(f"# {line}" for line in report.full)]), "diff")
    return Prepared(preview, plan, tuple(writes))


def _within(
    project: Project, report: Report, changed: dict[Path, Texts], given: Arguments
) -> dict[Path, Texts]:
    if not (pattern := given.get("pattern")):
        return changed
    try:
        spec = GitIgnoreSpec.from_lines([pattern.removeprefix("./")])
    except ValueError:
        raise FileError(f"{pattern!r} is not a pattern such as src/**/*.py.") from None
    left = [name for path in changed if not spec.match_file(name := shown(path, project.root))]
    if len(left) == len(changed):
        raise FileError(f"The pattern matches none of the files to change: {listed(left)}.")
    if left:
        report.add(f"Outside the pattern, so they still use the old name: {listed(left, 20)}.")
    return {path: texts for path, texts in changed.items() if shown(path, project.root) not in left}


def _plan(
    context: ToolContext, project: Project, focus: Path, report: Report, changed: dict[Path, Texts]
) -> Plan:
    plan, guard, written = Plan(report), Guard(context), []
    for path, texts in changed.items():
        name = shown(path, project.root)
        if path != focus and (why := guard.protection(path)):
            raise FileError(f"{name} would change, but {why}. Leave it out with pattern.")
        if module := project.modules.get(path):
            try:
                plan.modules.append(
                    FileChange(path, module.content, texts[None].encode(module.encoding))
                )
            except UnicodeEncodeError:
                raise FileError(
                    f"{name} is saved as {module.encoding}, which cannot hold that name."
                ) from None
            plan.diff.append(diff_preview(plan.modules[-1:], project.root).text)
        else:
            opened = project.notebooks[path]
            cells = [
                cell
                if texts.get(n, cell["source"]) == cell["source"]
                else cell | {"source": texts[n]}
                for n, cell in enumerate(opened.document.cells)
            ]
            found = changes(opened.document, cells)
            diff = [line for change in found for line in change.diff()]
            if opened.is_host and not opened.bridge:
                numbers = listed([str(change.index + 1) for change in found], 30)
                said = (
                    f"You are running in {name}, whose editor would overwrite a change on disk. "
                    f"Tell the user to change these cells, counted from 1, by hand: {numbers}."
                )
                if len(changed) == 1:
                    raise FileError(f"Nothing was changed. {said}")
                report.add(said, "\n" + "\n".join(diff))
                continue
            plan.notebooks.append((opened, opened.document.render(cells)))
            plan.diff += [f"--- {name}", f"+++ {name}", *diff]
            if opened.is_host:
                report.add(f"The kernel has the old names until the cells of {name} run again.")
        written.append(name)
    report.add(f"Changed: {listed(written, 30)}.")
    return plan


async def carry_out(context: ToolContext, plan: Plan) -> ToolResult:
    loop = asyncio.get_running_loop()

    def write() -> None:  # One thread, which holds the checkpoint's lock throughout.
        with (undo := context.files).all_or_nothing():
            apply_changes(context, plan.modules)
            # The editor comes last, since only files are rolled back.
            for opened, content in sorted(plan.notebooks, key=lambda pair: pair[0].is_host):
                if opened.bridge:
                    saving = save_rendered(context, opened, content)
                    asyncio.run_coroutine_threadsafe(saving, loop).result(_EDITOR_SECONDS)
                else:
                    write_file(opened.path, content, opened.hash, undo)

    if plan.modules or plan.notebooks:
        await asyncio.to_thread(write)
    return plan.report.result()
