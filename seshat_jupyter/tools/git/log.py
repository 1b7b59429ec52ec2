"""Who changed what, and when."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta
from itertools import groupby

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.core.value_free import in_range, plain
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.system.decoding import decode
from seshat_jupyter.tools.files.private_keys import PrivateKeys
from seshat_jupyter.tools.git.notebooks import is_notebook, source_lines
from seshat_jupyter.tools.git.repository import GitError, Repository
from seshat_jupyter.tools.git.scope import Scope

MAX_COMMITS = 200
MAX_BLAMED_LINES = 150
MAX_BLAMED_BYTES = 20_000_000

_LOG = ("log", "--no-show-signature", "--no-notes", "--no-patch", "--date=short")
_HEADER = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)")


async def commits(repository: Repository, *arguments: str) -> list[str]:
    """A line for each commit, which starts with its hash and date."""
    found = await repository.lines(*_LOG, "--abbrev=8", "--format=%h %ad %aN: %s", *arguments)
    return [shorten(line, 200) for line in found]


async def describe_log(scope: Scope, limit: int, revision: str | None) -> ToolResult:
    repository = scope.repository
    in_range("limit", limit, 1, MAX_COMMITS)
    if not revision and not await repository.find("HEAD"):
        return plain("There are no commits yet.")
    span = re.split(r"(\.\.\.?)", revision or "HEAD", maxsplit=1)
    span[::2] = [await repository.commit(name or "HEAD") for name in span[::2]]
    follow = "--follow" if scope.target.is_file() else "--no-follow"
    # Even a pathspec for everything would hide merges and empty commits.
    paths = [] if scope.target == repository.top else [scope.pathspec]
    found = await commits(
        repository, f"--max-count={limit + 1}", follow, "".join(span), "--", *paths
    )
    if not found:
        text = "No commits match." + " That path does not exist." * (not scope.target.exists())
        return plain(text)
    more = [f"[Older ones start at revision {found[limit].split()[0]}.]"] if found[limit:] else []
    dated = [" ".join(line.split()[:2]) for line in found[:limit]]
    return ToolResult(
        "\n".join(found[:limit] + more),
        without_values="\n".join([*dated, *more, "Authors and messages are withheld."]),
    )


async def describe_blame(scope: Scope, start: int, end: int | None) -> ToolResult:
    repository = scope.repository
    path = repository.relative(scope.target)
    content = await asyncio.to_thread(read_file, scope.target, MAX_BLAMED_BYTES)
    if b"\0" in content[:8_000]:
        raise GitError(f"{scope.shown(path)} is binary, so it has no lines. Use git_log.")
    if not await repository.find("HEAD") or not await repository.read(
        "ls-files", "--", scope.pathspec
    ):
        raise GitError(f"{scope.shown(path)} has never been committed.")
    cells = source_lines(decode(content) or "") if is_notebook(path) else {}
    total = content.count(b"\n") + (content[-1:] not in (b"", b"\n"))
    numbers = list(cells) if cells else range(1, total + 1)
    if not 1 <= start <= len(numbers) or (end is not None and end < start):
        raise GitError(
            f"{scope.shown(path)} has {count(len(numbers), 'line')}. start_line counts from 1, "
            "and end_line is not before it."
        )
    chosen = numbers[start - 1 : end][:MAX_BLAMED_LINES]
    runs = [[n for _, n in run] for _, run in groupby(enumerate(chosen), lambda p: p[1] - p[0])]
    ranges = [f"-L{run[0]},{run[-1]}" for run in runs]
    # blame.ignoreRevsFile may name any file, and git's complaint about it quotes a line.
    options = ("--line-porcelain", "--no-textconv", "--no-ignore-revs-file")
    blamed = _blamed(await repository.lines("blame", *options, *ranges, "--", path))
    redact = scope.context.redact
    await asyncio.to_thread((keys := PrivateKeys(redact)).learn, content)
    lines, private, last = [], [], None
    for position, (number, commit, author, text) in enumerate(blamed, start):
        cell = cells.get(number)
        if (commit, cell) != last:
            lead = "" if cell is None else f"Cell {cell + 1}, "
            lines.append(f"{lead}{commit}{author}")
            private.append(f"From line {position}: {lead}{commit}")
        last = commit, cell
        text = redact(keys.hide(text if cell is None else _source(text)))
        lines.append(f"{position:>6} {text[:200].rstrip()}{'…' * (len(text) > 200)}")
    following = start + len(chosen)
    more = [f"[Go on from start_line={following}.]"] * (len(numbers[start - 1 : end]) > len(chosen))
    return ToolResult(
        "\n".join(lines + more),
        without_values="\n".join([*private, *more, "Lines, authors and messages are withheld."]),
    )


def _source(line: str) -> str:
    try:
        return str(json.loads(line.strip().removesuffix(",")))
    except ValueError:
        return line


def _blamed(output: list[str]) -> list[tuple[int, str, str, str]]:
    """For each line: its number, its commit and date, that commit's author, and its text."""
    found = []
    facts: dict[str, str] = {}
    for line in output:
        if header := _HEADER.match(line):
            facts = {"commit": header[1], "number": header[2]}
        elif not line.startswith("\t"):
            key, _, facts[key] = line.partition(" ")
        elif not facts["commit"].strip("0"):
            found.append((int(facts["number"]), "not committed yet", "", line[1:]))
        else:
            zone = int(facts["author-tz"])
            offset = timedelta(hours=int(zone / 100), minutes=zone - int(zone / 100) * 100)
            day = (datetime.fromtimestamp(int(facts["author-time"]), UTC) + offset).date()
            author = f" {facts['author']}: {shorten(facts['summary'], 100)}"
            found.append((int(facts["number"]), f"{facts['commit'][:8]} {day}", author, line[1:]))
    return found
