"""Runs git so that it waits for nobody and, when it only reads, starts no other program."""

import codecs
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import clip, shorten, strip_ansi
from seshat_jupyter.system.processes import Finished, run_process

READ_SECONDS = 60
WRITE_SECONDS = 600  # A first run of pre-commit installs its tools.
MAX_OUTPUT = 20_000_000

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": ":",
    "GIT_SEQUENCE_EDITOR": ":",
    "GIT_MERGE_AUTOEDIT": "no",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
    "LANGUAGE": "en",
}
# These would send git to another repository, or change what an argument means.
_MISLEADING = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX|CONFIG"
    r"|DIFF_OPTS|\w+_PATHSPECS|TRACE\w*)|GPG_TTY|GH_(REPO|FORCE_TTY)|CLICOLOR_FORCE"
)
_PLAIN_OUTPUT = ("core.quotePath=true", "color.ui=false", "i18n.logOutputEncoding=UTF-8")
_READING = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "core.bigFileThreshold=20m",
    "log.showSignature=false",
    "submodule.recurse=false",
)
# Older versions do not know GIT_NO_LAZY_FETCH, but cannot fetch without a protocol.
_OFFLINE = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# It would go on in the background, and be ended halfway with the command that began it.
_NO_HOUSEKEEPING = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
_EMPTY = "SESHAT_GIT_EMPTY"


class GitError(PlainError):
    """Our own words, and perhaps `output` from a program, which may quote the person's data."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(f"{message}\n{output}".strip(), message)


def environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not _MISLEADING.fullmatch(k)} | _UNATTENDED


async def run(
    argv: Sequence[str],
    label: str,
    folder: Path,
    env: dict[str, str],
    seconds: float,
    stdin: str | None = None,
    limit: int = MAX_OUTPUT,
) -> Finished:
    if any("\0" in text for text in (*argv, stdin or "")):
        raise GitError("An argument holds a NUL character, which git cannot take.")
    if (program := shutil.which(argv[0])) is None:
        raise GitError(f"{argv[0]} is not installed, or not on the PATH.")
    content = None if stdin is None else stdin.encode(errors="replace")
    done = await run_process(
        [program, *argv[1:]], cwd=folder, timeout=seconds, env=env, stdin=content, limit=limit
    )
    if done.timed_out:
        raise GitError(f"{label} did not finish in {seconds:g} s, and was stopped.", said(done))
    return done


def said(done: Finished) -> str:
    text = strip_ansi(f"{done.stdout.strip()}\n{done.stderr.strip()}").strip()
    return clip(without_passwords(text), 6_000)


def without_passwords(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]+@", r"\1", text)


def literal(path: str) -> str:
    """A pathspec for exactly this path. The empty path is the whole repository."""
    return f":(top,literal){path}"


def excluded(path: str) -> str:
    return f":(top,literal,exclude){path}"


def unquoted(name: str) -> str:
    """Read a file name as git prints it. Quoting carries any bytes through as ASCII."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.decode(name[1:-1], "unicode_escape").encode("latin-1"))


def quoted(name: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(name)) + '"'


@dataclass(frozen=True)
class Repository:
    """A checkout. Every path that goes in or comes out is relative to `top`."""

    top: Path
    git_folder: Path
    _filters_off: tuple[str, ...] = ()

    @classmethod
    async def around(cls, path: Path) -> Self:
        """Find the checkout that holds a path, which need not exist any more."""
        folder = next(p for p in (path, *path.parents) if os.path.isdir(p))  # noqa: PTH112
        found = await cls(folder, folder).attempt(
            "rev-parse", "--show-toplevel", "--absolute-git-dir"
        )
        if found.code:
            if "not a git repository" in found.stderr:
                raise GitError(f"{folder} is not in a git repository. `git init` would make one.")
            raise GitError(f"git cannot use {folder} as a checkout.", said(found))
        top, git_folder = (Path(line).resolve() for line in found.stdout.split("\n")[:2])
        if not path.is_relative_to(top):
            raise GitError(f"The repository at {folder} keeps its files elsewhere (core.worktree).")
        keys = await cls(top, git_folder).attempt(
            "config", "--name-only", "--get-regexp", "^filter"
        )
        if keys.truncated or "\ufffd" in keys.stdout:
            raise GitError("The filters in this repository's configuration cannot be turned off.")
        options: list[str] = []
        for driver in {key.rpartition(".")[0] for key in keys.stdout.split("\n") if key}:
            for key in (f"{driver}.{part}" for part in ("clean", "smudge", "process", "required")):
                # -c would end the key at an = in the driver's name.
                options += [f"--config-env={key}={_EMPTY}"] if "=" in key else ["-c", f"{key}="]
        return cls(top, git_folder, tuple(options))

    @property
    def has_filters(self) -> bool:
        return bool(self._filters_off)

    def relative(self, path: Path) -> str:
        return "" if path == self.top else path.relative_to(self.top).as_posix()

    async def attempt(
        self, *arguments: str, stdin: str | None = None, limit: int = MAX_OUTPUT
    ) -> Finished:
        """Run a command that only reads, with all that could start a program turned off."""
        settings = [word for each in (*_PLAIN_OUTPUT, *_READING) for word in ("-c", each)]
        argv = ["git", "--no-pager", *settings, *self._filters_off, *arguments]
        env = environment() | _OFFLINE | {_EMPTY: ""}
        return await run(argv, f"git {arguments[0]}", self.top, env, READ_SECONDS, stdin, limit)

    async def read(self, *arguments: str, stdin: str | None = None) -> str:
        done = await self.attempt(*arguments, stdin=stdin)
        if done.code:
            raise GitError(f"git {arguments[0]} failed.", without_passwords(done.stderr[-3_000:]))
        if done.truncated:
            raise GitError(f"git {arguments[0]} listed over 20 MB. Give a narrower path.")
        return done.stdout.removesuffix("\n")

    async def lines(self, *arguments: str, stdin: str | None = None) -> list[str]:
        return [line for line in (await self.read(*arguments, stdin=stdin)).split("\n") if line]

    async def value(self, *arguments: str) -> str:
        """The answer to a question that may have none."""
        done = await self.attempt(*arguments)
        return "" if done.code else done.stdout.removesuffix("\n")

    async def change(self, *arguments: str, stdin: str | None = None) -> str:
        """Run a command with the hooks, filters and signing that the person has set up."""
        argv = ["git", "--no-pager", *_NO_HOUSEKEEPING, *arguments]
        label = f"git {arguments[0]}"
        done = await run(argv, label, self.top, environment(), WRITE_SECONDS, stdin)
        if done.code:
            raise GitError(f"{label} failed.", said(done))
        return said(done)

    async def find(self, revision: str) -> str:
        """The commit that a name stands for, or "". From here on, only that hash is passed."""
        # With a colon, a revision names a file's content, which no rule would have checked.
        if revision.startswith(("-", "^")) or ":" in re.sub(r"@\{[^{}]*\}", "", revision):
            return ""
        found = await self.value("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
        return found if re.fullmatch(r"[0-9a-f]{40,64}", found) else ""

    async def commit(self, revision: str) -> str:
        if len(revision) > 1_000 or not (found := await self.find(revision)):
            raise GitError(
                f"{shorten(revision, 80)!r} is not a commit, branch or tag here. "
                "git_log and git_branch list them."
            )
        return found

    async def tree_or_empty(self, revision: str) -> str:
        """What to compare with, where there may be no commit: before the first one."""
        found = await self.find(revision)
        return found or await self.read("hash-object", "-t", "tree", "--stdin", stdin="")

    async def branch(self) -> str:
        """The current branch, or "" if HEAD is detached."""
        return (await self.value("symbolic-ref", "--quiet", "HEAD")).removeprefix("refs/heads/")

    async def check_branch_name(self, name: str) -> None:
        odd = name.startswith("-") or name in ("HEAD", "@") or len(name) > 200
        if odd or (await self.attempt("check-ref-format", f"refs/heads/{name}")).code:
            raise GitError(
                f"{shorten(name, 80)!r} cannot name a branch. Use a name such as fix/date-parsing."
            )

    def operation(self) -> str:
        """What was begun and is not finished, if anything."""
        marks = {
            "rebase-merge": "rebase",
            "rebase-apply": "rebase",
            "MERGE_HEAD": "merge",
            "CHERRY_PICK_HEAD": "cherry-pick",
            "REVERT_HEAD": "revert",
            "BISECT_LOG": "bisect",
        }
        return next((name for mark, name in marks.items() if (self.git_folder / mark).exists()), "")

    async def hooks(self, *names: str) -> list[str]:
        """Those of these hooks that are installed."""
        # Not through `attempt`, whose own setting would hide the folder.
        argv = ["git", "rev-parse", "--git-path", "hooks"]
        done = await run(argv, "git rev-parse", self.top, environment(), READ_SECONDS)
        return [name for name in names if os.access(self.top / done.stdout.strip() / name, os.X_OK)]
