"""Plans that create, copy, move and remove files and folders, singly or in bulk. All block."""

import os
import stat
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, Preview
from seshat_jupyter.core.text import clip, count, listed, size_text
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace import trees
from seshat_jupyter.store.workspace.files import StaleFileError, sha256
from seshat_jupyter.store.workspace.safe_paths import explained
from seshat_jupyter.tools.files.walk import Guard, shown


def own_path(context: ToolContext, given: str) -> Path:
    """Like `real_path`, but a link stands for itself, not for what it leads to."""
    real, link = context.real_path(given), Place.of(given, context.workspace, True).link()
    if link is None or Path(os.path.realpath(link)) != real:
        return real
    if not link.is_relative_to(context.workspace):
        raise FileError(f"{given} is a link that lies outside the workspace, so it was left alone.")
    return link


class Survey:
    """What is at a path when a call is planned. Its text is for the approval card."""

    def __init__(self, context: ToolContext, path: Path) -> None:
        self.path, self.name = path, shown(path, context.workspace)
        self._context = context
        if not os.path.lexists(path):
            raise FileError(f"{self.name} does not exist.")
        self.contents = self._look()
        if not any(test(path.lstat().st_mode) for test in _KINDS):
            raise FileError(f"{self.name} is a pipe, socket or device, not a regular file.")

    def __str__(self) -> str:
        if self.path.is_symlink():
            return f"{self.name} (only the link to {self.path.readlink()})"
        sizes = [s.st_size for s in self.contents.values() if not stat.S_ISDIR(s.st_mode)]
        if not self.path.is_dir():
            return f"{self.name} ({size_text(sum(sizes))})"
        return f"{self.name}/ ({count(len(sizes), 'file')}, {size_text(sum(sizes))})"

    def inside(self) -> list[Path]:
        return [Path(name) for name in sorted(self.contents)[1:]]

    def require_loose(self, guard: Guard) -> None:
        """Refuse to take away what the gate would have asked about, had the call named it."""
        context = self._context
        if any(folder.is_relative_to(self.path) for folder in (context.workspace, context.project)):
            raise FileError(f"{self.path} holds the workspace itself, so it was left alone.")
        notebook = context.notebook and context.notebook.path
        if notebook and notebook.resolve().is_relative_to(self.path):
            raise FileError(f"You are running in {notebook.name}, so it was left alone.")
        if self.path.is_file() and not self.path.stat().st_mode & 0o222:
            raise FileError(f"{self.name} is read-only, so it was left alone.")
        asked = guard.protection(self.path)
        for path in self.inside():
            if why := guard.rule(path, writing=True) if asked else guard.protection(path):
                raise _guarded(self.name, shown(path, context.workspace), why)

    def require_unchanged(self) -> None:
        if _digest(self._look()) != _digest(self.contents):
            raise StaleFileError(self.name)

    def _look(self) -> dict[str, os.stat_result]:
        with explained("read", self.path):
            return dict(trees.contents(self.path))


_KINDS = (stat.S_ISREG, stat.S_ISDIR, stat.S_ISLNK)


def _digest(contents: dict[str, os.stat_result]) -> str:
    files = sorted((n, s.st_size, s.st_mtime_ns) for n, s in contents.items())
    return sha256(ascii(files).encode())


def _guarded(folder: str, name: str, why: str) -> FileError:
    return FileError(
        f"Nothing was changed: the call on {folder} would also reach {name}, and {why}. "
        "That needs a call which names it."
    )


def planned(
    context: ToolContext,
    preview: Sequence[str],
    doomed: Sequence[Survey],
    steps: Sequence[Callable[[], None]],
    done: Sequence[str],
) -> Prepared:
    """Remove what is `doomed`, if it is still as the card showed it, and then take the steps."""

    def carry_out() -> str:
        for survey in doomed:
            survey.require_unchanged()
        with (undo := context.files).all_or_nothing():
            for survey in doomed:
                undo.remove(survey.path)
            for step in steps:
                step()
        return clip("\n".join(done), 8_000)

    return Prepared(Preview("\n".join(preview), "text"), carry_out)


def plan_folder(context: ToolContext, arguments: Arguments) -> Prepared:
    name = shown(path := context.real_path(arguments["path"]), context.workspace)
    if path.is_dir():
        return planned(context, [said := f"{name}/ already exists."], [], [], [said])
    if os.path.lexists(path):
        raise FileError(f"{name} already exists, and is not a folder.")
    step = lambda: context.files.make_folder(path)  # noqa: E731
    return planned(context, [f"Create {name}/"], [], [step], [f"Created {name}/."])


def plan_remove(context: ToolContext, arguments: Arguments) -> Prepared:
    survey = Survey(context, own_path(context, arguments["path"]))
    survey.require_loose(Guard(context))
    inside = [shown(path, context.workspace) for path in survey.inside()]
    if inside and not arguments.get("recursive"):
        raise FileError(f"{survey} is not empty. To remove all of it, set recursive.")
    more = [f"… and {len(inside) - 50:,} more"] if len(inside) > 50 else []
    preview = [f"Remove {survey}", *(f"  {name}" for name in (*inside[:50], *more))]
    return planned(context, preview, [survey], [], [f"Removed {survey}."])


def _landing(
    context: ToolContext, arguments: Arguments, source: Survey, moving: bool
) -> tuple[Path, list[Survey]]:
    """Return the destination, and what has to make way there."""
    given, guard = arguments["destination"], Guard(context)
    name = shown(target := context.real_path(given), context.workspace)
    if moving and trees.differ_in_case(source.path, target):
        return target, []
    if target == source.path:
        raise FileError(f"{source.name} and {given} are the same.")
    replacing = arguments.get("overwrite") and source.path.is_dir() and not given.endswith("/")
    if (target.is_dir() and not replacing) or (given.endswith("/") and not source.path.is_dir()):
        example = f"{given.rstrip('/')}/{source.path.name}"
        raise FileError(f"{given} is a folder. Give the whole new path, such as {example}.")
    if target.is_relative_to(source.path) or source.path.is_relative_to(target):
        raise FileError(f"One of {source.name} and {name} is inside the other.")
    doomed = [Survey(context, target)] if os.path.lexists(target) else []
    if doomed and not arguments.get("overwrite"):
        raise FileError(f"{name} already exists. To replace it, set overwrite.")
    for survey in doomed:
        survey.require_loose(guard)
    asked = guard.protection(target)
    for path in source.inside():
        landed = target / path.relative_to(source.path)
        if why := guard.rule(landed, writing=True) if asked else guard.protection(landed):
            raise _guarded(source.name, shown(landed, context.workspace), why)
    return target, doomed


def plan_move(context: ToolContext, arguments: Arguments) -> Prepared:
    source = Survey(context, own_path(context, arguments["source"]))
    source.require_loose(Guard(context))
    target, doomed = _landing(context, arguments, source, moving=True)
    what = f"{source} to {shown(target, context.workspace)}"
    what += "".join(f", in place of {survey}" for survey in doomed)
    step = lambda: context.files.move(source.path, target)  # noqa: E731
    return planned(context, [f"Move {what}"], doomed, [step], [f"Moved {what}."])


def plan_copy(context: ToolContext, arguments: Arguments) -> Prepared:
    source, guard = Survey(context, context.real_path(arguments["source"])), Guard(context)
    trees.require_copyable(source.path)
    leave_out = partial(_stays_behind, guard)
    left = set(filter(leave_out, source.inside()))
    source.contents = {
        name: status
        for name, status in source.contents.items()
        if not left or left.isdisjoint((Path(name), *Path(name).parents))
    }
    target, doomed = _landing(context, arguments, source, moving=False)
    what = f"{source} to {shown(target, context.workspace)}"
    what += "".join(f", in place of {survey}" for survey in doomed)
    if names := sorted(shown(p, context.workspace) for p in left if left.isdisjoint(p.parents)):
        what += f", without {listed(names)} (secret, guarded or not a file)"
    step = lambda: context.files.copy(source.path, target, leave_out)  # noqa: E731
    return planned(context, [f"Copy {what}"], doomed, [step], [f"Copied {what}."])


def _stays_behind(guard: Guard, path: Path) -> bool:
    special = not any(test(path.lstat().st_mode) for test in _KINDS)
    return special or path.name == ".git" or guard.secret(str(path)) or bool(guard.rule(path))
