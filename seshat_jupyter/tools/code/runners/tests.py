"""Runs a project's tests, and reports failures and coverage."""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import clip, listed, strip_ansi
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.processes import Finished
from seshat_jupyter.tools.code.report import Report
from seshat_jupyter.tools.code.runners import parsers, projects
from seshat_jupyter.tools.code.runners.parsers import Coverage, Outcome


@dataclass(frozen=True)
class SuiteRun:
    """`scratch` is a folder, not yet made, for the runner's reports."""

    root: Path
    target: Path
    filter: str
    coverage: bool
    scratch: Path
    workspace: Path

    @property
    def results(self) -> Path:
        return self.scratch / "results"

    @property
    def covered(self) -> Path:
        return self.scratch / "lcov.info"

    @property
    def paths(self) -> list[str]:
        return [] if self.target == self.root else [projects.argument(self.target, self.root)]

    def option(self, name: str) -> list[str]:
        return [f"{name}={self.filter}"] if self.filter else []


@dataclass(frozen=True)
class Runner:
    """The first command runs the tests. `parse` reads the results file, or else the output."""

    name: str
    commands: list[list[str]]
    parse: Callable[[str], Outcome] | None
    parse_coverage: Callable[[str], Coverage] = parsers.lcov


def _python(job: SuiteRun) -> Runner:
    if job.target.suffix == ".ipynb":
        raise FileError("To check that a notebook runs, use notebook_verify.")
    python = projects.interpreter(job.root, job.workspace)
    pytest = ["-m", "pytest", "-q", "--tb=short", f"--junitxml={job.results}"]
    pytest += [*job.option("-k"), *job.paths]
    if not job.coverage:
        return Runner("pytest", [[python, *pytest]], parsers.junit)
    coverage, data = [python, "-m", "coverage"], f"--data-file={job.scratch / 'data'}"
    settings = (projects.text_of(job.root / name) for name in ("pyproject.toml", "setup.cfg"))
    own = (job.root / ".coveragerc").exists() or any(
        "coverage.run]" in t or "coverage:run]" in t for t in settings
    )
    commands = [
        [*coverage, "run", data, *([] if own else ["--source=."]), *pytest],
        [*coverage, "combine", "-q", "--append", data, str(job.scratch)],
        [*coverage, "lcov", "-q", "-i", data, "-o", str(job.covered)],
    ]
    return Runner("pytest", commands if own else commands[::2], parsers.junit)


def _go(job: SuiteRun) -> Runner:
    folder = projects.argument(job.target if job.target.is_dir() else job.target.parent, job.root)
    argv = [projects.program("go"), "test", "-json", *job.option("-run")]
    argv += [f"-coverprofile={job.covered}"] * job.coverage
    argv += [f"{folder}/..." if job.target.is_dir() else folder]
    return Runner("go test", [argv], parsers.go_events, parsers.go_profile)


def _rust(job: SuiteRun) -> Runner:
    if job.filter.startswith("-"):
        raise FileError("For Rust, filter is part of a test's name, and cannot start with -.")
    verb = ["test"]
    if job.coverage and shutil.which("cargo-llvm-cov"):
        verb = ["llvm-cov", "--lcov", f"--output-path={job.covered}"]
    argv = [projects.program("cargo"), *verb]
    argv += ["--no-fail-fast"] if verb == ["test"] else ["--ignore-run-fail"]
    if job.target.is_file() and job.target.parent == job.root / "tests":
        argv += [f"--test={job.target.stem}"]
    return Runner("cargo test", [argv + ["--", job.filter] * bool(job.filter)], parsers.cargo)


def _node(job: SuiteRun) -> Runner:
    script = projects.npm_scripts(job.root).get("test", "")
    script = "node --test" if not script or "no test specified" in script else script
    if found := re.search(r"\b(jest|vitest)\b[^&|;]*$", script):
        options = ["--json"]
        covering = ["--coverage", f"--coverageDirectory={job.scratch}"]
        covering += ["--coverageReporters=lcovonly"]
        if found[1] == "vitest":
            options = ["--run", "--reporter=json"]
            keys = ("enabled", "reportOnFailure", "reporter=lcovonly")
            covering = [f"--coverage.{key}" for key in (*keys, f"reportsDirectory={job.scratch}")]
        options += [f"--outputFile={job.results}", *job.option("--testNamePattern")]
        options += covering * job.coverage
        paths = [path.removeprefix("./") if path[2] != "-" else path for path in job.paths]
        return Runner(
            found[1], [[projects.program("npm"), "test", "--", *paths, *options]], parsers.jest
        )
    if not re.fullmatch(r"node (?=.*--test\b)(?!.*--test-reporter)[\w\s./*=@-]+", script):
        if job.filter or job.paths:
            raise FileError("This project's test script takes no filter or path here. Use bash.")
        return Runner("npm test", [[projects.program("npm"), "test"]], None)
    reporters = {"spec": "stdout", "junit": job.results} | (
        {"lcov": job.covered} if job.coverage else {}
    )
    argv = [projects.program("node"), *job.option("--test-name-pattern")]
    argv += ["--experimental-test-coverage"] * job.coverage
    for name, destination in reporters.items():
        argv += [f"--test-reporter={name}", f"--test-reporter-destination={destination}"]
    words = shlex.split(script)[1:]
    if job.paths:
        words = [*words[: words.index("--test") + 1], *job.paths] if "--test" in words else words
    for word in words:
        matches = sorted(job.root.glob(word)) if "*" in word and word[0] not in "/-" else []
        argv += [projects.argument(match, job.root) for match in matches] or [word]
    return Runner("node --test", [argv], parsers.junit)


_RUNNERS = {"python": _python, "go": _go, "rust": _rust, "node": _node}


def prepare(context: ToolContext, given: Arguments) -> Prepared:
    target, workspace = context.real_path(given.get("path", ".")), context.workspace
    if "::" in target.name:
        raise FileError("Give the file as path, and the name of the test as filter.")
    root, languages = projects.detect(target, workspace, given.get("language"))
    # The sandbox has a temporary folder of its own.
    parent = workspace if context.settings.shell_sandbox else Path(tempfile.gettempdir())
    scratch = parent / f".seshat-tests-{os.urandom(6).hex()}"
    job = SuiteRun(
        root, target, given.get("filter") or "", given.get("coverage", False), scratch, workspace
    )
    runner = _RUNNERS[languages[0]](job)
    preview = Preview(projects.script(root, runner.commands), "bash")
    return Prepared(preview, (job, runner, languages[1:]))


async def run(context: ToolContext, timeout: float) -> ToolResult:
    job, runner, others = context.prepared
    projects.require_timeout(timeout)
    job.scratch.mkdir(mode=0o700)
    try:
        finished = await projects.run(context, runner.commands[0], job.root, timeout)
        for command in runner.commands[1:] if job.results.exists() else ():
            await projects.run(context, command, job.root, timeout)
        report, failed = await asyncio.to_thread(_report, job, runner, finished, timeout)
    finally:
        shutil.rmtree(job.scratch, ignore_errors=True)
    if others:
        report.add(f"This project also has {listed(others)}: pass language to run those tests.")
    return report.result(failed)


def _report(
    job: SuiteRun, runner: Runner, finished: Finished, timeout: float
) -> tuple[Report, bool]:
    report, output = Report(), strip_ansi(finished.stdout)
    tail = f" Its output:\n{clip(output.strip(), 4_000)}"
    if finished.timed_out:
        return report.add(f"{runner.name} was stopped after {timeout:g} s.", tail), True
    if absent := re.fullmatch(r".*: No module named (pytest|coverage)\s*", output):
        python = runner.commands[0][0]
        raise FileError(f"{absent[1]} is not installed. Run: {python} -m pip install {absent[1]}")
    if runner.parse is None:
        verdict = f"failed with code {finished.code}" if finished.code else "passed"
        return report.add(f"{runner.name} {verdict}.", tail), bool(finished.code)
    try:
        outcome = runner.parse(strip_ansi(projects.text_of(job.results)) or output)
    except (ValueError, SyntaxError, LookupError, TypeError):
        outcome = Outcome()
    failures, ran = outcome.failures, outcome.passed + len(outcome.failures)
    counts = f"{outcome.passed:,} passed, {len(failures):,} failed, {outcome.skipped:,} skipped"
    report.add(f"{runner.name}: {counts}.")
    if not failures and (finished.code or not ran):
        lead = "No test ran. " * (not ran)
        report.add(f"{lead}It exited with code {finished.code}.", tail)
    for number, failure in enumerate(failures[:30]):
        name, bracket, case = failure.test.partition("[")  # A test's parameters are values.
        place = f" at {failure.place.removeprefix(f'{job.root}/')}" if failure.place else ""
        detail = failure.detail.replace(f"{job.root}/", "")
        report.full.append(f"\nFAILED {name}{bracket}{case}{place}")
        report.full += [clip(detail, 1_500)] if number < 8 else []
        report.bare.append(
            f"FAILED {name}{place}"
            if runner.name in ("pytest", "cargo test")
            else f"FAILED a test{place}"
        )
    if len(failures) > 30:
        report.add(f"… and {len(failures) - 30:,} more failures.")
    if job.coverage and ran:
        _add_coverage(report, job, runner)
    return report, bool(failures or finished.code or not ran)


def _add_coverage(report: Report, job: SuiteRun, runner: Runner) -> None:
    files = runner.parse_coverage(projects.text_of(job.covered))
    lines = [ran for file in files.values() for ran in file.values()]
    if not lines:
        remedy = " It needs cargo-llvm-cov." if runner.name == "cargo test" else ""
        report.add(f"No coverage was recorded.{remedy}")
        return
    report.add(
        f"\nCoverage: {100 * sum(lines) // len(lines)}% ({sum(lines):,} of {len(lines):,} lines)."
    )
    rows = []
    for name, file in sorted(files.items(), key=lambda pair: sum(pair[1].values()) - len(pair[1])):
        if missed := parsers.ranges(line for line, ran in file.items() if not ran):
            share, name = 100 * sum(file.values()) // len(file), name.removeprefix(f"{job.root}/")
            rows.append((f"{name} {share}%, not run: {listed(missed, 12)}", ""))
    report.section("Files with lines that did not run", rows, 25)
