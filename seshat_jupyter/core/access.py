"""What a call would touch, in the terms that rules are written in."""

from collections.abc import Mapping
from dataclasses import dataclass

_PATHS = ("path", "file_path", "notebook_path")


@dataclass(frozen=True, slots=True)
class Targets:
    """Paths are as given: relative ones start at the workspace."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    command: str | None = None


def usual_targets(arguments: Mapping[str, object], read_only: bool) -> Targets:
    """Take the targets from the arguments that usually name them."""

    def given(*names: str) -> tuple[str, ...]:
        return tuple(str(arguments[name]) for name in names if arguments.get(name) is not None)

    paths = given(*_PATHS)
    reads, writes = (paths, ()) if read_only else ((), paths)
    return Targets(reads, writes, given("url"), next(iter(given("command")), None))
