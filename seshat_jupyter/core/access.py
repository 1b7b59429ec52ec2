"""What a call would touch, in the terms that rules are written in."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_PATHS = ("path", "paths", "file_path", "notebook_path")


@dataclass(frozen=True, slots=True)
class Targets:
    """Paths are as given: relative ones start at the workspace.

    Attributes:
        binds: For a call that changes nothing else, the variable in which it puts what it read.
        connection: The variable of the database that it reads. A yes covers that one alone.
    """

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    command: str | None = None
    binds: str | None = None
    connection: str | None = None

    def __post_init__(self) -> None:
        # A lone string or a Path must not slip past the rules for being of the wrong shape.
        for name in ("reads", "writes", "urls"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        if self.command is not None and not isinstance(self.command, str):
            object.__setattr__(self, "command", shlex.join(_texts(self.command)))


def _texts(value: object) -> tuple[str, ...]:
    if isinstance(value, list | tuple | set | frozenset):
        return tuple(text for item in value for text in _texts(item))
    return () if value is None else (str(value),)


def usual_targets(arguments: Mapping[str, Any], read_only: bool) -> Targets:
    """Take the targets from the arguments that usually name them."""
    paths = _texts([arguments.get(name) for name in _PATHS])
    reads, writes = (paths, ()) if read_only else ((), paths)
    return Targets(reads, writes, _texts(arguments.get("url")), arguments.get("command"))
