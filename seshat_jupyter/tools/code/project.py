"""Reads the project's modules and notebooks, and puts a question about them to the engine."""

import asyncio
import io
import json
import sys
import sysconfig
import tokenize
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from seshat_jupyter.core.errors import FileError, ToolError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.text import listed
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.system.processes import run_process
from seshat_jupyter.tools.code.report import Report
from seshat_jupyter.tools.files.walk import shown, walk
from seshat_jupyter.tools.notebook.access import Opened, open_notebook

SUFFIXES = (".py", ".pyi", ".ipynb")
MOST_FILES = 5_000
MOST_BYTES = 2_000_000
_MOST_TEXT = 50_000_000
_SECONDS = 100
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from seshat_jupyter.tools.code.engine.worker import main; main()"
)

Texts = dict[int | None, str]


@dataclass(frozen=True)
class Module:
    content: bytes
    encoding: str


@dataclass
class Project:
    """`texts` has each notebook's code cells by index, and each module's text under None."""

    root: Path
    texts: dict[Path, Texts] = field(default_factory=dict)
    modules: dict[Path, Module] = field(default_factory=dict)
    notebooks: dict[Path, Opened] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    @classmethod
    async def read(cls, context: ToolContext, focus: Path, *, alone: bool = False) -> Self:
        """Read `focus`, and unless `alone`, the workspace around it."""
        project = cls(context.workspace)
        if not focus.exists():
            raise FileError(f"{shown(focus, project.root)} does not exist.")
        if not focus.is_dir() and focus.suffix.lower() not in SUFFIXES:
            raise FileError(f"{focus.name} is not a Python module or notebook.")
        roots = (
            [focus] if alone or not focus.is_relative_to(project.root) else [focus, project.root]
        )
        paths = await asyncio.to_thread(_find, context, list(dict.fromkeys(roots)))
        await asyncio.to_thread(project._read_modules, paths, focus)
        for path in (path for path in paths if path.suffix.lower() == ".ipynb"):
            try:
                await project._read_notebook(context, path)
            except FileError:
                if path == focus:
                    raise
                project.skipped.append(shown(path, project.root))
        project.texts = dict(sorted(project.texts.items()))
        return project

    def _read_modules(self, paths: list[Path], focus: Path) -> None:
        total = 0
        for path in (path for path in paths if path.suffix.lower() != ".ipynb"):
            try:
                content = read_file(path, MOST_BYTES)
                encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
                self.texts[path] = {None: content.decode(encoding)}
            except (FileError, SyntaxError, ValueError, LookupError) as error:
                if path == focus:
                    cause = f"{path.name} is not UTF-8, and does not name its encoding."
                    raise error if isinstance(error, FileError) else FileError(cause) from None
                self.skipped.append(shown(path, self.root))
                continue
            self.modules[path] = Module(content, encoding)
            if (total := total + len(content)) > _MOST_TEXT:
                raise _too_large(f"{_MOST_TEXT / 1e6:g} MB of Python")

    async def _read_notebook(self, context: ToolContext, path: Path) -> None:
        name = shown(path, self.root)
        # The walk has made the gate's checks for it.
        places = (Place(path, path, False), *context.intent.places)
        cleared = replace(context, intent=replace(context.intent, places=places))
        opened = await open_notebook(cleared, f"./{name}" if name.startswith("~") else name)
        if not (opened.document.language or "python").lower().startswith("python"):
            raise FileError(f"{path.name} is not a Python notebook.")
        cells = enumerate(opened.document.cells)
        self.texts[path] = {n: cell["source"] for n, cell in cells if cell["cell_type"] == "code"}
        self.notebooks[path] = opened

    def request(self, question: dict[str, Any]) -> dict[str, Any]:
        libraries, others = _import_paths()
        return {
            "root": str(self.root),
            "libraries": libraries,
            "paths": others,
            "cache": str(seshat_home() / "cache" / "jedi"),
            "sources": [
                (str(path), shown(path, self.root), list(texts.items()))
                for path, texts in self.texts.items()
            ],
            "question": question,
        }

    async def ask(self, **question: Any) -> tuple[Report, dict[Path, Texts]]:
        """Return the answer, and the new text of each file that a refactoring would change."""
        answer = await _run_engine(self.request(question))
        if "refusal" in answer:
            raise FileError(answer["refusal"])
        report = Report(answer["full"], answer["bare"])
        if self.skipped:
            report.add(f"Left out as unreadable, too large or not Python: {listed(self.skipped)}.")
        return report, {Path(path): dict(texts) for path, texts in answer["changed"].items()}


async def _run_engine(request: dict[str, Any]) -> dict[str, Any]:
    """Jedi swaps sys.path, imports libraries and cannot be interrupted, so it gets a process."""
    own = str(Path(__file__).parents[3])
    # -I and -S keep out PYTHONPATH and .pth files, through which a project's code could run.
    argv = [sys.executable, "-I", "-S", "-c", _START, *request["libraries"], own]
    body = await asyncio.to_thread(lambda: json.dumps(request).encode())
    finished = await run_process(
        argv, cwd=Path(sys.prefix), timeout=_SECONDS, stdin=body, limit=4 * _MOST_TEXT
    )
    if finished.timed_out:
        raise FileError(f"The analysis took over {_SECONDS} s. Ask about a less common name.")
    if finished.code:
        raise ToolError(f"The analysis failed: {finished.stderr.strip()[-600:]}")
    return json.loads(finished.stdout)  # type: ignore[no-any-return]


def _import_paths() -> tuple[list[str], list[str]]:
    """Split sys.path into installed libraries, and folders whose code is only ever read."""
    standard = [Path(sysconfig.get_path("stdlib")), Path(sys.base_exec_prefix, "DLLs")]
    libraries: list[str] = []
    others: list[str] = []
    for path in (Path(entry) for entry in sys.path if isinstance(entry, str)):
        installed = path.name in ("site-packages", "dist-packages", "lib-dynload")
        if path.is_absolute() and path.is_dir():
            (libraries if installed or path in standard else others).append(str(path))
    return libraries, others


def _find(context: ToolContext, roots: list[Path]) -> list[Path]:
    found: dict[Path, None] = {}
    for root in roots:
        for path in walk(context, root) if root.is_dir() else [root]:
            if path.suffix.lower() in SUFFIXES:
                found[path] = None
                if len(found) > MOST_FILES:
                    raise _too_large(f"{MOST_FILES:,} modules and notebooks")
    return list(found)


def _too_large(limit: str) -> FileError:
    return FileError(
        f"The workspace holds more than {limit}. List what is not yours in .gitignore, or work "
        "in the project's own folder."
    )


async def ask(
    context: ToolContext, given: str, question: dict[str, Any], *, alone: bool = False
) -> Report:
    focus = context.real_path(given)
    project = await Project.read(context, focus, alone=alone)
    return (await project.ask(path=str(focus), **question))[0]
