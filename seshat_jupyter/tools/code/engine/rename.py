"""Renaming one symbol, and the checks that every refactoring shares."""

import keyword
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.tools.code.engine.index import Index, Symbol
from seshat_jupyter.tools.code.engine.leftovers import leftovers
from seshat_jupyter.tools.code.engine.names import Name, Names
from seshat_jupyter.tools.code.engine.source import Edit, Refusal, Source
from seshat_jupyter.tools.code.report import Report


@dataclass
class Refactoring:
    """`changed` holds the new state of each source."""

    changed: list[Source]
    report: Report


def require_name(name: str) -> None:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise Refusal(f"{shorten(name, 80)!r} cannot be a name in Python.")


def require_ours(symbol: Symbol) -> None:
    text = symbol.first.text
    for outside in symbol.outside:
        if outside.is_module:
            raise Refusal(f"{text} is a module. Move its file and edit the imports instead.")
        raise Refusal(
            f"{text} comes from or overrides {outside.title}, which is not among the files that "
            "can be changed."
        )
    for name in symbol.names:
        if name.source.between(name.at, name.end) != text:
            raise Refusal(f"The position of {text} near {name.place} cannot be told. Edit by hand.")


def applied(source: Source, edits: Iterable[Edit]) -> Source:
    new = source.edited(edits)
    if new.unreadable != source.unreadable:
        raise Refusal(f"The result in {source.name} would not be valid Python. Edit it by hand.")
    return new


def rename(index: Index, symbol: Symbol, new_name: str) -> Refactoring:
    first = symbol.first
    require_name(new_name)
    if new_name == first.text:
        raise Refusal(f"It is already named {new_name}.")
    require_ours(symbol)
    for name in symbol.definitions:
        if name.home and name.home.is_class and index.inherited(name.source, name.home, new_name):
            raise Refusal(f"{name.home.title} already inherits {new_name}. Choose another name.")
    changed = []
    for source in dict.fromkeys(name.source for name in symbol.names):
        edits = (Edit(n.at, n.end, new_name) for n in symbol.names if n.source is source)
        changed.append(applied(source, edits))
        _require_same_bindings(index.names(source), Names(changed[-1]), new_name)
    report = Report().add(
        f"Rename {first.title} to {new_name}: {count(len(symbol.names), 'place')} in "
        f"{count(len(changed), 'file')}."
    )
    return Refactoring(changed, leftovers(index, symbol, report))


def _require_same_bindings(old: Names, new: Names, new_name: str) -> None:
    """A clash or a capture shows as two variables that have become one, or one that has split."""

    def variable(name: Name) -> Hashable:
        return (name.home, name.text) if name.home else name

    forward: dict[Hashable, Hashable] = {}
    backward: dict[Hashable, Hashable] = {}
    for before, after in zip(old.all, new.all, strict=True):
        was, now = variable(before), variable(after)
        if forward.setdefault(was, now) != now or backward.setdefault(now, was) != was:
            raise Refusal(
                f"{new_name} already means something else at or near {before.place}, so the "
                "code would change its meaning. Choose another name."
            )
