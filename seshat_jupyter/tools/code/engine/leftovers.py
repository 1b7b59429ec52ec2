"""Lists each place that spells a name which a refactoring takes away, and stays as it is."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from seshat_jupyter.core.text import shorten
from seshat_jupyter.tools.code.engine.index import Index, Symbol
from seshat_jupyter.tools.code.engine.names import Name
from seshat_jupyter.tools.code.engine.queries import rows
from seshat_jupyter.tools.code.engine.source import Point, Source
from seshat_jupyter.tools.code.report import Report, places_section

_DOCTESTS = "Not changed: doctests that use the name"
_STRINGS = "Not changed: strings that hold the name"
_PROSE = "Not changed: comments, docstrings and other text"


def leftovers(index: Index, symbol: Symbol, report: Report) -> Report:
    first, unsure = symbol.first, index.unresolved(symbol)
    home = first.home
    is_local = bool(home and home.parent and not home.is_class)
    sources = [s for s in index.sources.values() if s.tree and s.mentions(first.text)]
    texts = defaultdict(list)
    # Callers anywhere may name a parameter. Only its own function names a local variable.
    for source in [first.source] if is_local and first.role != "parameter" else sources:
        for title, at in _outside_names(index, source, first.text):
            is_code = title == _STRINGS or (title == _DOCTESTS and first.role == "parameter")
            if is_code or not is_local or _is_inside(first, source, at):
                texts[title].append((source.place(at), shorten(source.rows[at[0] - 1].text, 140)))
    known = {*symbol.names, *unsure}
    others = [] if is_local else [name for name in index.named(first.text) if name not in known]
    made = {name for other in _made_from(index, symbol, others) for name in other.names}
    sections = {
        "Not changed, because what they mean is unknown; check them": rows(unsure),
        "Not changed: the same name, given to something made from it; check them": rows(
            name for name in others if name in made
        ),
        _DOCTESTS: texts[_DOCTESTS],
        _STRINGS: texts[_STRINGS],
        _PROSE: texts[_PROSE],
    }
    for title, places in sections.items():
        places_section(report, title, places, 20)
    rest = rows(name for name in others if name not in made)
    return places_section(report, "Not changed: other things of the same name", rest, 5)


def _is_inside(name: Name, source: Source, at: Point) -> bool:
    node = name.home.node if name.home else name.node
    return source is name.source and source.start(node)[0] <= at[0] <= source.end(node)[0]


def _made_from(index: Index, symbol: Symbol, others: list[Name]) -> Iterator[Symbol]:
    """Find re-exports and wrappers, such as `groupby = curry(core.groupby)`."""
    uses = index.uses(symbol) if others else []
    for name in (name for name in others if name.binds and name.role != "parameter"):
        parents, node = index.names(name.source).parents, name.node
        while not isinstance(node, ast.stmt):
            node = parents[node]
        start, end = name.source.start(node), name.source.end(node)
        if any(use.source is name.source and start <= use.at < end for use in uses):
            yield index.symbol_of(name)


def _outside_names(index: Index, source: Source, text: str) -> Iterator[tuple[str, Point]]:
    """Go by the text and not the tree, so that no place is missed."""
    names, word = index.names(source), re.compile(rf"\b{re.escape(text)}\b")
    kinds: dict[int, str] = {}
    for node, parent in names.parents.items():
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and text in node.value:
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            kinds |= dict.fromkeys(lines, _PROSE if isinstance(parent, ast.Expr) else _STRINGS)
    in_example = False
    for line, row in enumerate(source.rows, 1):
        # An example's output, up to an empty line, may show the name too.
        in_example = ">>>" in row.text or (in_example and line in kinds and bool(row.text.strip()))
        points = ((line, found.start() - row.margin) for found in word.finditer(row.text))
        if at := next((point for point in points if point not in names.at), None):
            yield _DOCTESTS if in_example else kinds.get(line, _PROSE), at
