"""Where a renamed name stands outside Python: in manuals, their doctests, and settings."""

import re
from collections.abc import Iterator

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.system.decoding import decode
from seshat_jupyter.tools.code.engine.source import cell_label
from seshat_jupyter.tools.code.project import MOST_BYTES, MOST_FILES, Project
from seshat_jupyter.tools.code.report import Report, places_section
from seshat_jupyter.tools.files.walk import shown, walk

_SUFFIXES = {".md", ".rst", ".txt", ".qmd", ".doctest", ".toml", ".cfg", ".ini", ".yaml", ".yml"}
_SUFFIXES |= {".pyx", ".pxd", ".sh"}


def list_mentions(context: ToolContext, project: Project, dotted: str, report: Report) -> None:
    word = re.compile(rf"\b{re.escape(dotted.rpartition('.')[2])}\b")
    unread: list[str] = []
    found = [
        (f"{place}:{number}:{match.start() + 1}", shorten(line, 140))
        for place, text in _texts(context, project, unread)
        if word.search(text)
        for number, line in enumerate(text.split("\n"), 1)
        if (match := word.search(line))
    ]
    found.sort(key=lambda row: ">>>" not in row[1])
    places_section(report, "Not changed: manuals, their doctests, and settings", found, 20)
    if unread:
        report.add(f"Not searched for the name: {listed(unread)}.")


def _texts(context: ToolContext, project: Project, unread: list[str]) -> Iterator[tuple[str, str]]:
    for path, opened in project.notebooks.items():
        for index, cell in enumerate(opened.document.cells):
            if cell["cell_type"] != "code":
                yield f"{shown(path, project.root)} {cell_label(index)}", cell["source"]
    paths = (path for path in walk(context, project.root) if path.suffix.lower() in _SUFFIXES)
    for number, path in enumerate(paths):
        if number == MOST_FILES:
            unread.append(f"text files past the first {MOST_FILES:,}")
            return
        try:
            yield shown(path, project.root), decode(read_file(path, MOST_BYTES)) or ""
        except FileError:
            unread.append(shown(path, project.root))
