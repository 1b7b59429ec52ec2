"""Reads what test runners and coverage tools write."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.etree import ElementTree

# For each file, whether each of its lines ran.
Coverage = dict[str, dict[int, bool]]


@dataclass(frozen=True)
class Failure:
    test: str
    place: str
    detail: str


@dataclass
class Outcome:
    passed: int = 0
    skipped: int = 0
    failures: list[Failure] = field(default_factory=list)


def _place(text: str, suffixes: str, *, last: bool = False) -> str:
    found = re.findall(rf"([^\s:()'\"]+\.(?:{suffixes})):(\d+)", text)
    own = [
        f"{path}:{line}"
        for path, line in found
        if not re.search("site-packages|node_modules|lib/python", path)
    ]
    return own[-1 if last else 0].removeprefix("//") if own else ""


def junit(text: str) -> Outcome:
    """As pytest and `node --test` write it."""
    outcome = Outcome()
    for case in ElementTree.fromstring(text).iter("testcase"):
        problems = [*case.findall("failure"), *case.findall("error")]
        if case.find("skipped") is not None and not problems:
            outcome.skipped += 1
        elif problems:
            detail = "\n".join(p.text or p.get("message", "") for p in problems).strip()
            detail = re.sub(r"\n\s+at .*\bnode:.*", "", detail)
            group = case.get("classname", "")
            name = case.get("name", "") if group in ("", "test") else f"{group}::{case.get('name')}"
            place = _place(detail, "py", last=True) or _place(detail, "[cm]?[jt]sx?")
            outcome.failures.append(Failure(name, place, detail))
        else:
            outcome.passed += 1
    return outcome


def jest(text: str) -> Outcome:
    """As Jest and Vitest write it."""
    report = json.loads(text)
    outcome = Outcome(report["numPassedTests"], report["numPendingTests"])
    for file in report["testResults"]:
        failed = [test for test in file["assertionResults"] if test["status"] == "failed"]
        for test in failed:
            detail = re.sub(
                r"\n\s+at .*(node_modules|node:).*", "", "\n".join(test["failureMessages"])
            )
            outcome.failures.append(
                Failure(test["fullName"], _place(detail, "[cm]?[jt]sx?"), detail)
            )
        if file["status"] == "failed" and not failed:
            outcome.failures.append(Failure(file["name"], "", file.get("message", "")))
    return outcome


def go_events(text: str) -> Outcome:
    outcome = Outcome()
    printed: dict[tuple[str, str], list[str]] = defaultdict(list)
    failed: list[tuple[str, str]] = []
    for line in text.splitlines():
        try:
            event = json.loads(line)
            key = (
                event.get("Package") or event.get("ImportPath", "").split(" ")[0],
                event.get("Test", ""),
            )
            action = event["Action"]
        except (ValueError, AttributeError, KeyError):
            continue
        if not re.match(r"\s*(===|---) |FAIL|$", output := event.get("Output", "")):
            printed[key].append(output)
        outcome.passed += action == "pass" and bool(key[1])
        outcome.skipped += action == "skip" and bool(key[1])
        failed += [key] * (action == "fail")
    for package, test in failed:
        # A package or a test also fails whenever one below it does.
        below = (t for p, t in failed if p == package and t != test)
        if not any(not test or other.startswith(f"{test}/") for other in below):
            detail = "".join(printed[package, test]).strip()
            name = f"{package}.{test}" if test else package
            outcome.failures.append(Failure(name, _place(detail, "go"), detail))
    return outcome


def cargo(text: str) -> Outcome:
    outcome = Outcome()
    totals = re.findall(r"^test result: \w+\. (\d+) passed; \d+ failed; (\d+) ignored", text, re.M)
    outcome.passed, outcome.skipped = (sum(int(row[n]) for row in totals) for n in (0, 1))
    parts = re.split(r"^---- (.+) stdout ----$", text, flags=re.M)
    details = defaultdict(list)
    for name, detail in zip(parts[1::2], parts[2::2], strict=True):
        details[name].append(re.sub(r"note: run with .*", "", detail.partition("\nfailures:\n")[0]))
    for name in re.findall(r"^test (.+?)(?: - should panic)? \.\.\. FAILED$", text, re.M):
        detail = details[name].pop(0).strip() if details[name] else ""
        outcome.failures.append(Failure(name, _place(detail, "rs"), detail))
    return outcome


def lcov(text: str) -> Coverage:
    files: Coverage = {}
    lines: dict[int, bool] = {}
    for line in text.splitlines():
        if line.startswith("SF:"):
            lines = files.setdefault(line[3:], {})
        elif found := re.match(r"DA:(\d+),(\d+)", line):
            lines[int(found[1])] = lines.get(int(found[1]), False) or int(found[2]) > 0
    return files


def go_profile(text: str) -> Coverage:
    files: Coverage = {}
    for name, first, last, runs in re.findall(
        r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", text, re.M
    ):
        lines = files.setdefault(name, {})
        for line in range(int(first), int(last) + 1):
            lines[line] = lines.get(line, False) or int(runs) > 0
    return files


def ranges(numbers: Iterable[int]) -> list[str]:
    starts: Counter[int] = Counter()
    start = 0
    for number in sorted(numbers):
        start = start if starts and number == start + starts[start] else number
        starts[start] += 1
    return [f"{n}-{n + size - 1}" if size > 1 else str(n) for n, size in starts.items()]
