"""Plans for the batch tool. They block."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import PlannedWrite, Prepared, Preview
from seshat_jupyter.core.text import count, listed
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace import trees
from seshat_jupyter.store.workspace.files import open_file, read_file
from seshat_jupyter.system.decoding import encoding_of
from seshat_jupyter.tools.files.path_plans import Survey, own_path, planned
from seshat_jupyter.tools.files.private_keys import PrivateKeys
from seshat_jupyter.tools.files.replacement import MAX_BYTES, edit
from seshat_jupyter.tools.files.targets import split_pattern
from seshat_jupyter.tools.files.text import Text
from seshat_jupyter.tools.files.walk import Guard, Walk, shown
from seshat_jupyter.tools.files.wildcards import Wildcard
from seshat_jupyter.tools.files.write_plans import Draft

MAX_FILES = 2_000
MAX_TOTAL_BYTES = 64 * 10**6


def plan_batch(context: ToolContext, arguments: Arguments) -> Prepared:
    operation, guard = arguments["operation"], Guard(context)
    locate = context.real_path if operation == "replace" else partial(own_path, context)
    paths = dict.fromkeys(map(locate, arguments.get("files") or ()))
    skipped: dict[str, list[str]] = defaultdict(list)
    if pattern := arguments.get("pattern"):
        folder, rest = split_pattern(pattern)
        walk = Walk(context, context.real_path(folder), arguments.get("include_ignored", False))
        skipped = walk.skipped
        for path in (Path(entry.path) for entry in walk.matching(Wildcard(rest))):
            if why := path not in paths and guard.protection(path):
                walk.skip(f"to be named in files, because {why}", str(path))
            else:
                paths[path] = None
            if len(paths) > MAX_FILES:
                break
    elif not paths:
        raise FileError("Give pattern, files or both.")
    if len(paths) > MAX_FILES:
        raise FileError(f"That is more than {MAX_FILES:,} files, the limit. Narrow the pattern.")
    keys = PrivateKeys(context.redact)
    if operation == "replace":
        plan = _replace(context, arguments, list(paths), skipped, keys)
    else:
        plan = _rearrange(context, arguments, [Survey(context, path) for path in paths], guard)
    notes = "".join(f"\n[Skipped, {why}: {listed(names, 5)}]" for why, names in skipped.items())
    if plan is None:
        raise FileError(f"No file matches, so nothing was changed.{notes}")
    carry_out: Callable[[], str] = plan.value  # type: ignore[assignment]
    preview = Preview(plan.preview.text + notes, plan.preview.language)
    return Prepared(
        preview,
        keys.hide(preview.text) if arguments.get("dry_run") else lambda: carry_out() + notes,
        plan.writes,
    )


def _replace(
    context: ToolContext,
    arguments: Arguments,
    paths: list[Path],
    skipped: dict[str, list[str]],
    keys: PrivateKeys,
) -> Prepared | None:
    search, replacement = arguments.get("search"), arguments.get("replacement")
    if not search or replacement is None:
        raise FileError("replace needs search and replacement.")
    draft, total = Draft(context), 0
    for path in paths:
        with open_file(path) as file:
            if encoding_of(file, 0) is None:
                skipped["binary"].append(draft.name(path))
                continue
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                skipped[f"over {MAX_BYTES // 10**6} MB"].append(draft.name(path))
                continue
        text = Text.of(read_file(path, MAX_BYTES), draft.name(path))
        if text.plain(search) not in text.view:
            continue
        if path.suffix.lower() == ".ipynb":
            skipped["notebooks (use notebook_edit)"].append(text.name)
            continue
        if (total := total + len(text.raw)) > MAX_TOTAL_BYTES:
            raise FileError(f"Those files are past the limit of {MAX_TOTAL_BYTES // 10**6} MB.")
        content = edit(draft.text(path), search, replacement, replace_all=True).encode()
        for side in (text.encode(), content):
            keys.learn(side)
        draft.put(path, content)
    return draft.prepared() if total else None


def _rearrange(
    context: ToolContext, arguments: Arguments, surveys: list[Survey], guard: Guard
) -> Prepared | None:
    old, new = arguments.get("rename_from"), arguments.get("rename_to")
    if renaming := arguments["operation"] == "rename":
        if not old or new is None:
            raise FileError("rename needs rename_from and rename_to.")
        surveys = [s for s in surveys if s.path.name.replace(old, new) != s.path.name]
    for survey in surveys:
        if trees.is_folder(survey.path):
            raise FileError(f"{survey.name} is a folder. Use remove_file or move_file.")
        survey.require_loose(guard)
    if not surveys:
        return None
    files = count(len(surveys), "file")
    if not renaming:
        lines = [f"  {survey}" for survey in surveys]
        plan = planned(
            context, [f"Delete {files}:", *lines], surveys, [], [f"Deleted {files}:", *lines]
        )
        return replace(plan, writes=tuple(PlannedWrite(survey.path) for survey in surveys))
    moves: dict[Path, Path] = {}
    for survey in surveys:
        target = _renamed(survey, survey.path.name.replace(str(old), str(new)), guard)
        if moves.setdefault(target, survey.path) != survey.path:
            raise FileError(f"Two files would be named {target.name}, so nothing was changed.")
    lines = [f"  {shown(a, context.workspace)} → {b.name}" for b, a in moves.items()]

    def rename() -> None:
        for target, source in moves.items():
            context.files.move(source, target)

    plan = planned(
        context, [f"Rename {files}:", *lines], [], [rename], [f"Renamed {files}:", *lines]
    )
    return replace(plan, writes=tuple(map(PlannedWrite, (*moves.values(), *moves))))


def _renamed(survey: Survey, name: str, guard: Guard) -> Path:
    if name in ("", ".", "..") or set(name) & {"/", os.sep, "\0"}:
        raise FileError(f"{name!r} cannot name a file. To change folders, use move_file.")
    target = survey.path.with_name(name)
    why = "it may hold secrets" if guard.secret(str(target)) else guard.protection(target)
    if os.path.lexists(target) and not trees.differ_in_case(survey.path, target):
        why = "that already exists"
    if why:
        raise FileError(f"Nothing was changed: {survey.name} would become {name}, and {why}.")
    return target
