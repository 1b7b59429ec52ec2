"""Refuses paths and commands that the system cannot take, before a rule or a tool meets them."""

import os
import sys
from pathlib import Path

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.tool import Tool

_LONGEST_NAME = 255
_LONGEST_PATH = {"darwin": 1_023, "win32": 32_766}.get(sys.platform, 4_095)


def check_targets(tool: Tool, targets: Targets, workspace: Path) -> None:
    """No message quotes its target, because the model gets them under schema privacy too."""
    if targets.command and not _can_encode(targets.command):
        raise ToolError("The command holds half a character. Write it as an escape.")
    # What a server or a plain function calls a path may be no file, and so may be longer.
    means_files = tool.parameters is None and tool.signature.takes_context
    for path in (*targets.reads, *targets.writes):
        if "\0" in path or not _can_encode(path):
            raise ToolError("A path holds a NUL or half a character, which no file name can.")
        if means_files:
            _check_length(workspace / path)


def _can_encode(text: str) -> bool:
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return False
    return True


def _check_length(path: Path) -> None:
    if any(_length(part) > _LONGEST_NAME for part in path.parts):
        raise ToolError(f"A name in the path is too long: the limit is {_LONGEST_NAME} bytes.")
    if _length(os.path.normpath(path)) > _LONGEST_PATH:
        raise ToolError(f"The path is too long: the limit is {_LONGEST_PATH:,} bytes.")


def _length(name: str) -> int:
    # macOS and Windows count the characters of a name.
    return len(name if sys.platform in ("darwin", "win32") else os.fsencode(name))
