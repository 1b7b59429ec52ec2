"""Imports between files, and dependencies between the cells of a notebook."""

import ast
from collections.abc import Iterator
from pathlib import Path

from seshat_jupyter.analysis.names import Use, uses_in
from seshat_jupyter.core.text import count, first_line, listed
from seshat_jupyter.tools.code.engine.index import Index
from seshat_jupyter.tools.code.engine.source import Refusal, Source, cell_label
from seshat_jupyter.tools.code.report import Report
from seshat_jupyter.tools.notebook.verification.plan import is_given, names_reached

Edges = dict[str, list[str]]


class Imports:
    """`on_load` leaves out imports in functions and under `if TYPE_CHECKING`."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.all: Edges = {}
        self.on_load: Edges = {}
        self.libraries: Edges = {}
        for source in index.sources.values():
            index.consulted[source] = None
            files: dict[str, bool] = {}
            libraries = set()
            for node, eager in _imports(source.tree, True) if source.tree else ():
                for level, dotted, member in _wanted(node):
                    found = self._file(source, level, f"{dotted}.{member}") if member else None
                    if (found := found or self._file(source, level, dotted)) is None:
                        libraries |= set() if level else {dotted.partition(".")[0]}
                    elif found is not source:
                        files[found.name] = eager or files.get(found.name, False)
            self.all[source.name] = sorted(files)
            self.on_load[source.name] = sorted(name for name in files if files[name])
            self.libraries[source.name] = sorted(libraries)

    def _file(self, source: Source, level: int, dotted: str) -> Source | None:
        sources, folders = self._index.sources, list(source.path.parents)
        if level:
            roots = folders[level - 1 : level]
        else:
            top = next((f for f in folders if f / "__init__.py" not in sources), folders[0])
            roots = [top, *map(Path, self._index.import_paths)]
        for root in roots:
            stem = root.joinpath(*filter(None, dotted.split(".")))
            if found := sources.get(stem / "__init__.py") or sources.get(Path(f"{stem}.py")):
                return found
        return None


def _imports(node: ast.AST, eager: bool) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, eager
    typing_only = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    later = typing_only or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _imports(child, eager and not later)


def _wanted(node: ast.Import | ast.ImportFrom) -> list[tuple[int, str, str]]:
    if isinstance(node, ast.Import):
        return [(0, alias.name, "") for alias in node.names]
    return [(node.level, node.module or "", alias.name) for alias in node.names]


def _reach(edges: Edges, starts: list[str]) -> dict[str, str]:
    """Return each file that can be reached, nearest first, with the one before it."""
    before: dict[str, str] = {}
    queue = list(starts)
    for name in queue:
        for other in edges.get(name, ()):
            if other not in before:
                before[other] = name
                queue.append(other)
    return before


def _cycles(edges: Edges, files: list[str]) -> list[str]:
    found: dict[frozenset[str], str] = {}
    for name in files:
        if name in (before := _reach(edges, [name])):
            path = [name]
            while (previous := before[path[-1]]) != name:
                path.append(previous)
            found.setdefault(frozenset(path), " → ".join([name, *reversed(path)]))
    return list(found.values())


def files(index: Index, action: str, under: Path, limit: int) -> Report:
    chosen = [source.name for path, source in index.sources.items() if path.is_relative_to(under)]
    title, report = index.relative(under), Report()
    if not chosen:
        raise Refusal(f"{title} holds no Python module or notebook.")
    imports = Imports(index)
    if action in ("build", "cycles"):
        cycles = [(cycle, "") for cycle in _cycles(imports.on_load, chosen)]
        if action == "build":
            edges = [(f"{n} → {listed(imports.all[n], 20)}", "") for n in chosen if imports.all[n]]
            total = sum(len(imports.all[name]) for name in chosen)
            report.add(f"{count(len(chosen), 'file')}, {count(total, 'import')} of project files.")
            report.section("Files that import others", edges, limit)
        report.section("Import cycles", cycles, limit)
        return report if cycles else report.add("No import cycle at load time.")
    links = imports.all
    if action == "dependents":
        links = {}
        for name, imported in imports.all.items():
            for other in imported:
                links.setdefault(other, []).append(name)
    found = [
        (name if via in chosen else f"{name} (through {via})", "")
        for name, via in _reach(links, chosen).items()
        if name not in chosen
    ]
    heading = f"Files that {title} imports" if action == "deps" else f"Files that import {title}"
    report.section(heading, found, limit) if found else report.add(f"{heading}: none.")
    libraries = sorted({library for name in chosen for library in imports.libraries[name]})
    if action == "deps" and libraries:
        report.add(f"Libraries: {listed(libraries, limit)}.")
    return report


def cells(index: Index, source: Source, cell: int | None, limit: int) -> Report:
    """Say which cells each cell needs when the notebook runs from the top."""
    if not source.is_notebook:
        raise Refusal(f"{source.name} is not a notebook. For a module, use deps or dependents.")
    index.consulted[source] = None
    needs, missing = _needs(source)
    report = Report()
    lines = []
    for number, suppliers in needs.items():
        if suppliers and (cell is None or cell == number or cell in suppliers):
            parts = (f"cell {n + 1} ({listed(sorted(suppliers[n]))})" for n in sorted(suppliers))
            lines.append(
                (f"{cell_label(number)} needs {', '.join(parts)}", first_line(source.texts[number]))
            )
    report.section("Dependencies, run from the top", lines, limit)
    if not lines:
        report.add("No cell needs another." if cell is None else f"Cell {cell + 1} stands alone.")
    if cell is not None:
        source.line_of(cell, 1)
        up = {str(number): list(map(str, suppliers)) for number, suppliers in needs.items()}
        down = {name: [other for other in up if name in up[other]] for name in up}
        for title, edges in (("To run before", up), ("To run again after a change to", down)):
            reached = [str(n + 1) for n in sorted(map(int, _reach(edges, [str(cell)])))]
            report.add(f"{title} cell {cell + 1}: {listed(reached, limit) or 'none'}.")
    return report.section("Read before any cell defines it", [(m, "") for m in missing], limit)


def _needs(source: Source) -> tuple[dict[int, dict[int, set[str]]], list[str]]:
    needs: dict[int, dict[int, set[str]]] = {}
    missing: dict[str, str] = {}
    defined: dict[str, Use] = {}
    makers: dict[str, list[int]] = {}  # The cell that bound a name, and those that changed it.
    anything = False
    for number, text in ((n, text) for n, text in source.texts.items() if n is not None):
        if text.lstrip().startswith("%%agent"):
            text = "\n".join(row.code for row in source.rows if row.cell == number)
        suppliers = needs[number] = {}
        for use in uses_in(text):
            anything |= use.action == "open"
            if use.action in ("bind", "import"):
                defined[use.name], makers[use.name] = use, [number]
            elif use.action == "delete":
                makers.pop(use.name, None)
            elif use.action in ("change", "maybe"):
                makers.setdefault(use.name, []).append(number)
            elif use.action != "open":
                for name in names_reached(use.name, defined):
                    for maker in set(makers.get(name, ())) - {number}:
                        suppliers.setdefault(maker, set()).add(name)
                    for changed in (
                        defined[name].mutates | defined[name].sets if name in defined else ()
                    ):
                        makers.setdefault(changed, []).append(number)
                if not (use.name in makers or anything or use.action == "mention"):
                    missing.setdefault(use.name, f"{use.name} in cell {number + 1}")
    return needs, [text for name, text in missing.items() if not is_given(name)]
