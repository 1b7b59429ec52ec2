"""Running the person's formatter on a file that has just been written."""

import contextlib
import shutil
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import clip, strip_ansi
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file, sha256, write_file
from seshat_jupyter.store.workspace.versions import Versions
from seshat_jupyter.tools.files.programs import Child
from seshat_jupyter.tools.files.replacement import MAX_BYTES

SECONDS = 10.0


def format_file(context: ToolContext, path: Path, written: bytes) -> tuple[bytes, str]:
    """Return the content afterwards, and what to tell the model. Blocks."""
    formatters = dict(context.settings.formatters)
    suffixes = [suffix for suffix in formatters if path.name.lower().endswith(suffix)]
    if not suffixes or not (command := formatters[max(suffixes, key=len)]):
        return written, ""
    content, name = None, Path(command[0]).name
    with context.files.changing(path):
        failure = _run(context, [shutil.which(command[0]) or command[0], *command[1:], str(path)])
        with contextlib.suppress(FileError):
            content = read_file(path, MAX_BYTES)
        if failure or content is None:
            if content != written:
                write_file(path, written)
            why = failure or "it left no readable file"
            return written, f" It is saved unformatted, because the formatter {name} failed: {why}"
    if content == written:
        return written, ""
    if (versions := context.resource(Versions)).get(path) == sha256(written):
        versions[path] = sha256(content)
    return content, f" {name} then reformatted it, so read it before another edit."


def _run(context: ToolContext, command: list[str]) -> str | None:
    try:
        with Child(command, SECONDS, cwd=context.workspace) as child:
            said = child.output.read(20_000).decode(errors="replace")
            for _ in child.lines():
                pass
            status = child.wait()
    except OSError as error:
        return f"it could not be started ({error.strerror}). Check the formatters setting."
    if child.timed_out:
        return f"it was stopped after {SECONDS:g} s."
    privacy = context.privacy
    # Its complaint may quote the file.
    said = "" if privacy.schema_only else clip(privacy.redact(strip_ansi(said)), 1_000)
    return f"exit status {status}.\n{said}".strip() if status else None
