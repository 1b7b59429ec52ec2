"""Runs the build, lint and type checks that a project is set up for."""

import asyncio
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import clip, count, listed, strip_ansi
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.code.engine.source import Source
from seshat_jupyter.tools.code.project import Project
from seshat_jupyter.tools.code.report import Report
from seshat_jupyter.tools.code.runners import projects
from seshat_jupyter.tools.files.walk import shown, walk

# It runs in the project's Python, whose syntax may be newer than the kernel's, and leaves no .pyc.
_COMPILE = """\
import json, sys
failed = False
for name in json.load(sys.stdin):
    try:
        compile(open(name, "rb").read(), name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, OSError) as error:
        failed = True
        print(f"{name}:{getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}")
sys.exit(failed)
"""
# For each checker: its arguments, and the files, or sections of files, that configure it.
_CHECKERS = {
    "ruff": (
        ["check", "--no-fix", "--output-format=concise"],
        {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": "[tool.ruff"},
    ),
    "flake8": ([], {".flake8": "", "setup.cfg": "[flake8]", "tox.ini": "[flake8]"}),
    "mypy": (
        [],
        {"mypy.ini": "", ".mypy.ini": "", "pyproject.toml": "[tool.mypy]", "setup.cfg": "[mypy]"},
    ),
    "pyright": ([], {"pyrightconfig.json": "", "pyproject.toml": "[tool.pyright]"}),
}
_SCRIPTS = ("typecheck", "type-check", "check", "lint", "build")


@dataclass(frozen=True)
class Check:
    """Without a command, it is configured but not installed."""

    name: str
    argv: list[str]
    stdin: bytes | None = None


def _python(context: ToolContext, root: Path, target: Path) -> Iterator[Check]:
    python = projects.interpreter(root, context.workspace)
    files = [shown(path, root) for path in walk(context, target) if path.suffix == ".py"]
    if files:
        name = f"syntax of {count(len(files), 'module')}"
        yield Check(name, [python, "-I", "-c", _COMPILE], json.dumps(files).encode())
    search = os.pathsep.join([str(Path(python).parent), os.environ.get("PATH", "")])
    for name, (options, places) in _CHECKERS.items():
        texts = (
            (projects.text_of(root / f), key) for f, key in places.items() if (root / f).is_file()
        )
        own = [text for text, key in texts if key in text]
        if own and (files or name == "ruff"):
            names_files = name == "pyright" or (
                name == "mypy"
                and any(
                    line.partition("=")[0].strip() in ("files", "packages")
                    for line in own[0].splitlines()
                )
            )
            paths = [] if target == root and names_files else [projects.argument(target, root)]
            found = shutil.which(name, path=search)
            yield Check(name, [found, *options, *paths] if found else [])


def _checks(context: ToolContext, language: str, root: Path, target: Path) -> Iterator[Check]:
    if language == "python":
        yield from _python(context, root, target)
        return
    name = {"go": "go", "rust": "cargo", "node": "npm"}[language]
    commands = {"cargo check": ["check", "--all-targets", "--message-format=short"]}
    if language == "go":
        packages = projects.argument(target if target.is_dir() else target.parent, root) + "/..."
        commands = {"go build": ["build", "-o", os.devnull, packages], "go vet": ["vet", packages]}
    elif language == "node":
        scripts = projects.npm_scripts(root)
        commands = {f"npm run {each}": ["run", each] for each in _SCRIPTS if each in scripts}
    for title, words in commands.items():
        yield Check(title, [projects.program(name), *words] if shutil.which(name) else [])


def prepare(context: ToolContext, given: Arguments) -> Prepared:
    target = context.real_path(given.get("path", "."))
    root, languages = projects.detect(target, context.workspace)
    checks = [check for each in languages for check in _checks(context, each, root, target)]
    text = projects.script(root, [check.argv for check in checks if check.argv])
    return Prepared(Preview(text, "bash"), (root, target, checks, "python" in languages))


async def run(context: ToolContext, timeout: float) -> ToolResult:
    root, target, checks, is_python = context.prepared
    projects.require_timeout(timeout)
    report, verdicts = Report(), []
    for check in checks:
        if not check.argv:
            report.add(f"NOT RUN {check.name}: the project uses it, but it is not installed.")
            continue
        finished = await projects.run(context, check.argv, root, timeout, check.stdin)
        verdicts.append(finished.code == 0)
        if finished.code == 0:
            report.add(f"passed {check.name}")
        else:
            why = f"stopped after {timeout:g} s" if finished.timed_out else f"code {finished.code}"
            output = clip(strip_ansi(finished.stdout).strip(), 4_000)
            report.add(f"FAILED {check.name} ({why})", f"\n{output}")
    if is_python and (target.is_dir() or target.suffix == ".ipynb"):
        project = await Project.read(context, target, alone=True)
        sources = [Source(p, shown(p, root), project.texts[p]) for p in project.notebooks]
        if sources:
            broken = await asyncio.to_thread(lambda: [bad for s in sources for bad in s.unreadable])
            name = f"syntax of {count(len(sources), 'notebook')}"
            report.add(f"FAILED {name}: {listed(broken, 20)}" if broken else f"passed {name}")
            verdicts.append(not broken)
        if skipped := [name for name in project.skipped if name.endswith(".ipynb")]:
            report.add(f"NOT RUN, as unreadable or not Python: {listed(skipped)}")
    if not verdicts:
        advice = "It looks for Python files, go.mod, Cargo.toml and the scripts of package.json."
        raise FileError(
            " ".join([f"Nothing could be checked in {target}.", *(report.bare or [advice])])
        )
    return report.result(not all(verdicts))
