"""A step's changes to files, in words."""

import os
from collections import Counter
from collections.abc import Callable, Sequence

from seshat_jupyter.core.text import count, listed, size_text
from seshat_jupyter.effects.status import FileEffect

MOST_LINES = 8

Name = Callable[[str], str]


def worth_saying(effects: Sequence[FileEffect]) -> list[FileEffect]:
    """A folder that came or went with its files needs no line of its own."""
    above = {os.path.dirname(path) for effect in effects for path in (effect.path, effect.target)}
    return [effect for effect in effects if not (effect.is_folder and effect.path in above)]


def change_lines(effects: Sequence[FileEffect], name: Name) -> list[str]:
    own = worth_saying([effect for effect in effects if not effect.foreign])
    # Folding must hide new files before it hides old ones.
    own.sort(key=lambda effect: effect.verb == "created")
    shown = own if len(own) <= MOST_LINES else own[: MOST_LINES - 1]
    lines = [f"{name(effect.path)}: {_what(effect, name)}" for effect in shown]
    if rest := Counter(effect.verb for effect in own[len(shown) :]):
        verbs = ", ".join(f"{number:,} {verb}" for verb, number in rest.most_common())
        lines.append(f"{count(rest.total(), 'more file')}: {verbs}")
    if others := [name(effect.path) for effect in effects if effect.foreign]:
        lines.append(f"Another program changed {listed(others, 4)} meanwhile. Undo leaves that.")
    return lines


def _what(effect: FileEffect, name: Name) -> str:
    old, new, verb = effect.before, effect.after, effect.verb
    if verb == "renamed":
        return f"renamed to {name(effect.target)}"
    if verb == "permissions changed" and old and new:
        return f"{verb}, {old.mode:o} → {new.mode:o}"
    sides = [side for side in (old, new) if side]
    if kinds := [side.kind for side in sides if side.kind != "file"]:
        return f"{verb}, a {'link' if kinds[0] == 'link' else 'folder'}"
    return ", ".join(filter(None, [verb, " → ".join(size_text(side.size) for side in sides)]))
