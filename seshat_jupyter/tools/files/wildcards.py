"""Patterns such as `**/*.{csv,tsv}`."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch

from seshat_jupyter.core.errors import FileError

_MAX_CHOICES = 100


class Wildcard:
    """`*` stays within a name, and `**` crosses folders. `depth` is how deep a match can be."""

    def __init__(self, pattern: str) -> None:
        if not pattern or len(pattern) > 1_000:
            raise FileError("Give a pattern for the names of files, such as **/*.csv.")
        waiting, self._choices = [pattern], []
        while waiting:
            if found := re.search(r"\{([^{}]*,[^{}]*)\}", one := waiting.pop()):
                start, end = one[: found.start()], one[found.end() :]
                waiting += [start + choice + end for choice in found[1].split(",")]
            else:
                self._choices.append(one.removeprefix("./").split("/"))
            if len(waiting) + len(self._choices) > _MAX_CHOICES:
                raise FileError(f"The pattern's braces give over {_MAX_CHOICES} choices.")
        deep = any("**" in parts for parts in self._choices)
        self.depth = None if deep else max(map(len, self._choices))

    def matches(self, relative: str) -> bool:
        return any(_matches(parts, relative.split("/")) for parts in self._choices)


def _fits(name: str, part: str) -> bool:
    return name == part or fnmatch(name, part)  # Brackets can belong to a name: "sales [v2]".


def _matches(parts: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and _fits(names[n], part)}
        if not reached:
            return False
    return len(names) in reached
