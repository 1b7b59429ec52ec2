"""Lists of files: one folder, a tree, or the matches of a pattern. Everything blocks."""

import contextlib
import heapq
import os
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import count, size_text
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.files.targets import split_pattern
from seshat_jupyter.tools.files.walk import Walk, shown
from seshat_jupyter.tools.files.wildcards import Wildcard

MAX_LISTED = 200
MAX_PER_FOLDER = 25
SECONDS = 10.0


def _described(entry: os.DirEntry[str], name: str) -> str:
    name = name if name.isprintable() else ascii(name)
    with contextlib.suppress(OSError):
        if entry.is_symlink():
            state = "/" if entry.is_dir() else "" if Path(entry.path).exists() else " (broken)"
            return f"{name} -> {Path(entry.path).readlink()}{state}"
        if entry.is_dir():
            return f"{name}/"
        return f"{name}  {size_text(entry.stat().st_size) if entry.is_file() else '(not a file)'}"
    return name


def list_folder(context: ToolContext, root: Path) -> str:
    found = [found.entry for found in Walk(context, root, include_ignored=True).entries(1)]
    found.sort(key=lambda entry: (not entry.is_dir(follow_symlinks=False), entry.name.lower()))
    lines = [_described(entry, entry.name) for entry in found[:MAX_LISTED]]
    if rest := found[MAX_LISTED:]:
        lines.append(f"[{_more(Counter(map(_kind, rest)))}. Use glob.]")
    return "\n".join(lines) or f"{shown(root, context.workspace)} is empty."


def _kind(entry: os.DirEntry[str]) -> str:
    suffix = os.path.splitext(entry.name)[1]  # noqa: PTH122
    return "folders" if entry.is_dir(follow_symlinks=False) else suffix or "other"


def _more(kinds: Counter[str]) -> str:
    most = ", ".join(f"{number:,} {kind}" for kind, number in kinds.most_common(4))
    return f"… and {kinds.total():,} more: {most}"


def tree(context: ToolContext, root: Path, depth: int, include_ignored: bool) -> str:
    if depth < 1:
        raise FileError("depth is at least 1.")
    walk = Walk(context, root, include_ignored, SECONDS)
    # The files of a crowded folder become one line, which is filled in as they are counted.
    lines: list[tuple[int, str | Counter[str]]] = [(0, f"{shown(root, context.workspace)}/")]
    files: Counter[str] = Counter()
    rest: dict[str, Counter[str]] = {}
    for found in (entries := walk.entries(depth)):
        entry, folder = found.entry, found.entry.path.rpartition(os.sep)[0]
        is_file = not entry.is_dir(follow_symlinks=False)
        files[folder] += is_file
        if not is_file or files[folder] <= MAX_PER_FOLDER:
            lines.append((found.depth, _described(entry, entry.name)))
        else:
            if folder not in rest:
                lines.append((found.depth, rest.setdefault(folder, Counter())))
            rest[folder][_kind(entry)] += 1
        if len(lines) > 2 * MAX_LISTED and list(islice(entries, 1)):
            lines.append((0, "[Cut here. Ask for a subfolder, or for less depth.]"))
            break
    text = ["  " * n + (line if isinstance(line, str) else _more(line)) for n, line in lines]
    return "\n".join(text + walk.notes())


def glob(context: ToolContext, pattern: str, path: str, include_ignored: bool) -> str:
    folder, rest = split_pattern(pattern, path)
    wildcard = Wildcard(rest)
    walk = Walk(context, context.real_path(folder), include_ignored, SECONDS)
    found = list(walk.matching(wildcard))
    lines = [
        f"{_described(entry, shown(entry.path, context.workspace))}  "
        + time.strftime("%Y-%m-%d %H:%M", time.localtime(_modified(entry)))
        for entry in heapq.nlargest(MAX_LISTED // 2, found, key=_modified)
    ]
    if len(found) > len(lines):
        lines.append(f"[The newest {len(lines)} of {count(len(found), 'file')}.]")
    hint = f" To look in subfolders too, use **/{rest}." if wildcard.depth == 1 else ""
    return "\n".join((lines or [f"No file matches.{hint}"]) + walk.notes())


def _modified(entry: os.DirEntry[str]) -> float:
    with contextlib.suppress(OSError):
        return entry.stat().st_mtime
    return 0.0
