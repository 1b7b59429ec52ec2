"""Results become new files in the media folder, which undo takes back. Every function blocks."""

import os
from dataclasses import replace
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT, sha256, write_file
from seshat_jupyter.tools.media.needs import FOLDER
from seshat_jupyter.tools.media.service import MediaError

MAX_NAMESAKES = 10_000


def require_folder(context: ToolContext) -> None:
    """Find out before anything is paid for that the result could not be kept."""
    folder = context.real_path(FOLDER)
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise MediaError(f"Results go in {FOLDER}/, which is a file or cannot be written to.")


def checksum(content: bytes) -> str:
    return f"{len(content):,} bytes, sha256 {sha256(content)}"


def save(context: ToolContext, stem: str, suffix: str, content: bytes) -> str:
    """Write under the first free name, and return that as a path from the workspace."""
    folder = context.real_path(FOLDER)
    for number in range(1, MAX_NAMESAKES):
        path = folder / (f"{stem}.{suffix}" if number == 1 else f"{stem}-{number}.{suffix}")
        if os.path.lexists(path):
            continue
        _require_allowed(context, path)
        try:
            write_file(path, content, ABSENT, context.files)
        except FileError:
            if not os.path.lexists(path):  # Otherwise someone else has just taken the name.
                raise
        else:
            return f"{FOLDER}/{path.name}"
    raise MediaError(f"{FOLDER}/ has too many files named {stem}. Move some away.")


def _require_allowed(context: ToolContext, path: Path) -> None:
    """The gate saw the usual name, and this may have another number or suffix."""
    place = Place(context.workspace / FOLDER / path.name, path, True)
    writing = replace(context.intent, places=(place,), hosts=())
    if rule := writing.first_match(context.settings.deny):
        raise MediaError(f"The rule {rule} forbids writing {FOLDER}/{path.name}.")
