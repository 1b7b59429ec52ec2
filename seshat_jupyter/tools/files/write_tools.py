"""The tools that change files. Each is planned for its card, and then runs exactly that plan."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.text import clip
from seshat_jupyter.core.tool import Arguments, Options, Tool, tool
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.files.targets import of_batch, of_patch, patch_deletes


@dataclass
class Edit:
    old_text: str
    new_text: str
    replace_all: bool = False


@dataclass
class Hunk:
    path: str
    old_text: str
    new_text: str
    replace_all: bool = False
    expected_sha256: str | None = None


def _plan(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.files import batch_plans, path_plans, write_plans

    planners = {
        write_file.name: write_plans.plan_write,
        edit_file.name: write_plans.plan_edit,
        apply_patch.name: write_plans.plan_patch,
        create_directory.name: path_plans.plan_folder,
        remove_file.name: path_plans.plan_remove,
        copy_file.name: path_plans.plan_copy,
        move_file.name: path_plans.plan_move,
        batch.name: batch_plans.plan_batch,
    }
    return planners[context.intent.tool.name](context, arguments)


async def _prepare(context: ToolContext, arguments: Arguments) -> Prepared:
    try:
        return await asyncio.to_thread(_plan, context, arguments)
    except OSError as error:
        raise FileError(f"Nothing was changed: {error}.") from None


def _planned_tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]:
    options |= {"family": "files", "confined": True, "undoable": True, "prepare": _prepare}
    # Each step has limits of its own, and a change should not be abandoned halfway.
    options["timeout"] = None
    return tool(**options)


async def _carry_out(context: ToolContext) -> ToolResult:
    work = asyncio.ensure_future(asyncio.to_thread(context.prepared))
    try:
        said = await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.wait([work])  # So that undo knows all of it.
        raise
    return plain(said)


@_planned_tool(aliases=("write",))
async def write_file(
    context: ToolContext,
    path: str,
    content: str | None = None,
    content_base64: str | None = None,
    expected_sha256: str | None = None,
) -> ToolResult:
    """Write content to a file, creating it or replacing all that it holds.

    Args:
        expected_sha256: From read_file. Refuses if the file has changed.
    """
    return await _carry_out(context)


@_planned_tool(aliases=("edit",))
async def edit_file(
    context: ToolContext,
    path: str,
    old_text: str | None = None,
    new_text: str | None = None,
    replace_all: bool = False,
    regex: bool = False,
    edits: list[Edit] | None = None,
    expected_sha256: str | None = None,
    encoding: str | None = None,
) -> ToolResult:
    r"""Change part of a file by replacing exact text or a regex match.

    Args:
        old_text: Must occur once, unless replace_all.
        regex: old_text is a Python regex, and new_text may hold \1.
        edits: Several in order, all or nothing.
    """
    return await _carry_out(context)


@_planned_tool(targets=of_patch, dangerous_if=patch_deletes)
async def apply_patch(
    context: ToolContext, patch: str | None = None, hunks: list[Hunk] | None = None
) -> ToolResult:
    """Apply a patch that adds, updates or deletes several files. Either all applies or none does.

    Args:
        patch: Between "*** Begin Patch" and "*** End Patch", sections "*** Add File: p" (+ lines),
            "*** Delete File: p" or "*** Update File: p" (perhaps "*** Move to: q", then blocks of
            space, - and + lines, each after "@@" or "@@ a line above it").
        hunks: Replacements, in place of a patch.
    """
    return await _carry_out(context)


@_planned_tool(aliases=("mkdir",))
async def create_directory(context: ToolContext, path: str) -> ToolResult:
    """Create a directory (a new folder), and any missing parents."""
    return await _carry_out(context)


@_planned_tool(level="dangerous", aliases=("delete",))
async def remove_file(context: ToolContext, path: str, recursive: bool = False) -> ToolResult:
    """Remove (delete) a file or directory from the workspace."""
    return await _carry_out(context)


def _overwrites(arguments: Arguments) -> bool:
    return bool(arguments["overwrite"])


@_planned_tool(
    aliases=("copy",),
    targets=lambda given: Targets(reads=given["source"], writes=given["destination"]),
    dangerous_if=_overwrites,
)
async def copy_file(
    context: ToolContext, source: str, destination: str, overwrite: bool = False
) -> ToolResult:
    """Copy a file or directory to another path.

    Args:
        destination: The whole new path, with the name.
    """
    return await _carry_out(context)


@_planned_tool(
    aliases=("move",),
    targets=lambda given: Targets(given["source"], (given["source"], given["destination"])),
    dangerous_if=_overwrites,
)
async def move_file(
    context: ToolContext, source: str, destination: str, overwrite: bool = False
) -> ToolResult:
    """Move or rename a file or directory.

    Args:
        destination: The whole new path, with the name.
    """
    return await _carry_out(context)


@_planned_tool(
    level="dangerous",
    targets=of_batch,
    read_only_if=lambda arguments: arguments["dry_run"],
)
async def batch(
    context: ToolContext,
    operation: Literal["replace", "rename", "delete"],
    pattern: str | None = None,
    files: list[str] | None = None,
    search: str | None = None,
    replacement: str | None = None,
    rename_from: str | None = None,
    rename_to: str | None = None,
    include_ignored: bool = False,
    dry_run: bool = False,
) -> ToolResult:
    """Replace text in, rename or delete many files at once, atomically. A dry run previews it.

    Args:
        pattern: Such as src/**/*.py.
        search: Exact text.
        rename_from: A part of each file's name.
    """
    if not dry_run:
        return await _carry_out(context)
    said = f"A dry run, so nothing was changed.\n{clip(context.prepared, 10_000)}"
    return ToolResult(said, without_values=None if operation == "replace" else said)
