"""A conversation on disk: one JSON line for each entry, written as it happens.

The first line is a header. Every other names its parent, so undo only moves a pointer. One process
at a time holds a log, by a lock that the operating system releases if that process is killed.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.messages import Message
from seshat_jupyter.core.text import count, unknown_name
from seshat_jupyter.store.codec import Redact, check_data, decode_message, encode_message

if TYPE_CHECKING:
    from filelock import BaseFileLock

VERSION = 1

_LOG = "log.jsonl"
_DAMAGE = (ValueError, KeyError, TypeError, OverflowError, RecursionError)


class Entry(NamedTuple):
    id: int
    parent: int | None
    kind: str
    message: Message | None
    data: dict[str, Any]


class Listing(NamedTuple):
    id: str
    modified: float
    workspace: str
    notebook: str | None
    title: str


class LogInUseError(ConfigError):
    """Another kernel or session holds the log."""


def new_id() -> str:
    return os.urandom(5).hex()


class SessionLog:
    """Creating one writes nothing: its folder appears with the first entry."""

    def __init__(self, id: str, workspace: Path, notebook: str | None, redact: Redact) -> None:
        self.id = id
        self.folder = _sessions() / id
        self.path = self.folder / _LOG
        self._header = {"workspace": str(workspace), "notebook": notebook}
        self._redact = redact
        self._file: IO[bytes] | None = None
        self._lock: BaseFileLock | None = None

    def append(self, entry: Entry) -> None:
        if self._file is None:
            self._open()
            title = self._redact(entry.data.get("prompt", ""))[:200]
            self._write({"kind": "session", "version": VERSION, **self._header, "title": title})
        line: dict[str, Any] = {"id": entry.id, "parent": entry.parent, "kind": entry.kind}
        line |= {"time": round(time.time(), 3), "data": self._redact(entry.data)}
        if entry.message:
            line["message"] = encode_message(entry.message, self.folder / "images", self._redact)
        self._write(line)

    def read(self) -> tuple[list[Entry], list[str]]:
        """Take the log over, and return its entries and what was wrong with it."""
        self._open()
        try:
            return self._read()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._file:
            self._file.close()
        if self._lock:
            self._lock.release()
        self._file = self._lock = None

    def _read(self) -> tuple[list[Entry], list[str]]:
        assert self._file
        content = self.path.read_bytes()
        header, *lines = content.split(b"\n")
        if _header(header).get("version", VERSION) != VERSION:
            raise ConfigError(f"Session {self.id} is from a newer seshat-jupyter. Please upgrade.")
        parsed = [self._parse(line) for line in lines if line.strip()]
        problems = []
        if lines and lines[-1].strip() and parsed[-1] is None:
            parsed.pop()
            self._file.truncate(len(content) - len(lines[-1]))
            problems.append("The last line of its log was cut off, and is lost.")
        elif not content.endswith(b"\n"):
            self._file.write(b"\n")
        if damaged := parsed.count(None):
            problems.append(f"Its log has {count(damaged, 'damaged line')}, which it goes without.")
        return [entry for entry in parsed if entry], problems

    def _parse(self, line: bytes) -> Entry | None:
        try:
            stored = json.loads(line)
            message = stored.get("message")
            return Entry(
                int(stored["id"]),
                None if stored["parent"] is None else int(stored["parent"]),
                str(stored["kind"]),
                decode_message(message, self.folder / "images") if message else None,
                check_data(stored["kind"], dict(stored["data"])),
            )
        except (*_DAMAGE, AttributeError):
            return None

    def _open(self) -> None:
        _sessions().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = _take_lock(self.folder)
        self._file = self.path.open("ab", buffering=0)

    def _write(self, line: dict[str, Any]) -> None:
        assert self._file
        data = memoryview(json.dumps(line, separators=(",", ":"), default=repr).encode() + b"\n")
        while data:
            data = data[self._file.write(data) :]


def _sessions() -> Path:
    return seshat_home() / "sessions"


def _take_lock(folder: Path) -> "BaseFileLock":
    from filelock import FileLock, Timeout

    lock = FileLock(folder / "lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise LogInUseError(f"Session {folder.name} is open in another kernel.") from None
    return lock


def _header(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except _DAMAGE:
        return {}


def list_sessions() -> Iterator[Listing]:
    """Yield the saved sessions, the most recently used first."""
    logs = []
    for path in _sessions().glob(f"*/{_LOG}"):
        try:
            logs.append((path.stat().st_mtime, path))
        except OSError:
            continue
    for modified, path in sorted(logs, reverse=True):
        try:
            with path.open("rb") as file:
                header = _header(file.readline())
                title = str(header.get("title", "")) or _first_request(file)
        except OSError:
            continue
        workspace = str(header.get("workspace", ""))
        yield Listing(path.parent.name, modified, workspace, header.get("notebook"), title)


def _first_request(file: IO[bytes]) -> str:
    """Any number of settings, suggestions and calls may come before a prompt, or none come."""
    called = ""
    for line in file:
        if b'"prompt"' not in line and (called or b'"tool"' not in line):
            continue
        if not isinstance(data := _header(line).get("data"), dict):
            continue
        if data.get("prompt"):
            return str(data["prompt"])[:200]
        if not called and data.get("tool"):
            called = f"{data.get('caller', '%agent_call')} {data['tool']}"[:200]
    return called or "No prompt yet"


def is_saved(id: str) -> bool:
    return (_sessions() / id / _LOG).is_file()


def find_session(start: str) -> str:
    """Return the id of the one saved session that starts with `start`."""
    ids = [path.parent.name for path in _sessions().glob(f"*/{_LOG}")]
    matches = [id for id in ids if re.fullmatch("[0-9a-f]+", start) and id.startswith(start)]
    if len(matches) > 1:
        raise ConfigError(f"{start!r} starts several sessions: {', '.join(matches[:5])}.")
    if not matches:
        raise ConfigError(unknown_name("session", start, ids))
    return matches[0]


def copy_session(id: str) -> str:
    """Copy a session that is in use, so that each holder goes on with its own."""
    copy = new_id()
    shutil.copytree(_sessions() / id, _sessions() / copy, ignore=shutil.ignore_patterns("lock"))
    return copy


def delete_session(id: str) -> None:
    folder = _sessions() / find_session(id)
    lock = _take_lock(folder)
    try:
        (folder / _LOG).unlink()
    finally:
        lock.release()
    shutil.rmtree(folder)
