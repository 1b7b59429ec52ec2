"""Moves what the browser downloads into the workspace, under names that are safe and new."""

import asyncio
import contextlib
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from playwright.async_api import Download, Error

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import shorten
from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT, write_file
from seshat_jupyter.tools.web.saving import FOLDER, require_open_folder, require_writable

MAX_BYTES = 200_000_000
MAX_PER_ACTION = 10

# Names that mean something to Windows, or that a program or an agent would load unasked.
_SPECIAL = r"(?i)(con|prn|aux|nul|com\d|lpt\d|conftest|(site|user)customize|agents|claude|seshat)"


@dataclass
class Saved:
    url: str
    state: str = "still downloading"
    reported: bool = False

    def __str__(self) -> str:
        return f"{self.state}, from {shorten(self.url, 150)}"


def safe_name(suggested: str) -> str:
    name = re.sub(r"[^\w.()+ -]", "_", re.split(r"[/\\]", suggested)[-1]).strip(". -") or "download"
    path = PurePosixPath(name)
    stem, suffix = (path.stem, path.suffix) if len(path.suffix) <= 12 else (name, "")
    stem = stem.encode()[:150].decode(errors="ignore")
    return f"{'_' if re.fullmatch(_SPECIAL, stem.partition('.')[0]) else ''}{stem}{suffix}"


class Downloads:
    """`staging` is where Chromium writes. Each download counts as part of the last action."""

    def __init__(self, staging: Path) -> None:
        self.all: list[Saved] = []
        self.pending: set[asyncio.Task[None]] = set()
        self._staging = staging
        self._saving = asyncio.Lock()
        self._counted = ("", 0)

    def begin(self, download: Download, context: ToolContext) -> None:
        number = self._counted[1] + 1 if self._counted[0] == context.call_id else 1
        self._counted, saved = (context.call_id, number), Saved(download.url)
        if number <= MAX_PER_ACTION + 1:
            self.all.append(saved)
        task = asyncio.create_task(self._receive(download, context, saved, number))
        self.pending.add(task)
        task.add_done_callback(self.pending.discard)

    def news(self) -> list[str]:
        fresh = [saved for saved in self.all if not saved.reported]
        for saved in fresh:
            saved.reported = True
        return [f"Download: {saved}" for saved in fresh]

    async def _receive(
        self, download: Download, context: ToolContext, saved: Saved, number: int
    ) -> None:
        try:
            if number > MAX_PER_ACTION:
                raise WebError(f"One action may download {MAX_PER_ACTION} files at most.")
            arrived, name = await self._arrival(download), safe_name(download.suggested_filename)
            async with self._saving:
                saved.state = await asyncio.to_thread(_store, context, arrived, name)
        except ToolError as error:
            saved.state = f"not saved ({error})"
        except (Error, OSError):
            saved.state = "not saved (it broke off, or was blocked)"
        saved.reported = False
        with contextlib.suppress(Error):
            await download.cancel()
            await download.delete()

    async def _arrival(self, download: Download) -> Path:
        arriving = asyncio.ensure_future(download.path())
        try:
            while not (await asyncio.wait([arriving], timeout=0.2))[0]:
                _require_room(sum(file.stat().st_size for file in self._staging.iterdir()))
        except FileNotFoundError:  # Chromium renames a file when it is complete.
            return await self._arrival(download)
        finally:
            arriving.cancel()
        _require_room(arriving.result().stat().st_size)
        return arriving.result()


def _require_room(size: int) -> None:
    if size > MAX_BYTES:
        raise WebError(f"It is past the limit of {MAX_BYTES / 1e6:g} MB.")


def _store(context: ToolContext, arrived: Path, name: str) -> str:
    require_open_folder(context)
    workspace = context.workspace
    path = PurePosixPath(name)
    others = (f"{path.stem} ({number}){path.suffix}" for number in itertools.count(2))
    for candidate in itertools.chain([name], others):
        place = Place.of(f"{FOLDER}/{candidate}", workspace, True)
        if not os.path.lexists(place.named) and not place.protection(workspace, ()):
            break
    require_writable(context, place)
    content = arrived.read_bytes()
    write_file(place.real, content, ABSENT, context.files)
    return f"saved as {FOLDER}/{candidate} ({len(content):,} bytes)"
