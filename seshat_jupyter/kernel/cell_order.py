"""Where the cells that have run stand in the notebook, and which of them rest on which."""

import ast
import contextlib
import glob
from bisect import bisect_right
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePath

from seshat_jupyter.analysis.flow import Flow, bound_afresh, flow_of, imports_of, statements_of
from seshat_jupyter.core.cell_ids import are_comparable
from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import cell_name
from seshat_jupyter.effects import mentions
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.recent_cells import Executed
from seshat_jupyter.runtime.undo.basis import is_code
from seshat_jupyter.store.workspace.safe_paths import short_name

# The clock that stamps files runs up to one of its ticks behind.
_TICK_SECONDS = 0.02


class CellOrder:
    """An `Order` for the running cell. Where no editor tells, cells stand as they first ran."""

    def __init__(self, host: KernelHost, own: Collection[int]) -> None:
        """`own` are the positions of this cell's earlier code."""
        self._sources, self._void = host.runner.sources, host.state_as_it_was.timeline.void
        # Asking again clears the output that had named these.
        self._out_of_date = host.out_of_date.cells
        self._namespace = host.shell.user_ns
        self._workspace = host.state_as_it_was.host.workspace
        runs = host.state_as_it_was.timeline.done
        self._seen = {step.position: step.changed for run in runs for step in run.steps}
        self._executed = list(host.history.executed)
        self._starts = [cell.start for cell in self._executed]
        self._id = host.frontend.cell_id
        self._cells: list[Json] = []
        with contextlib.suppress(ToolError):
            self._cells = bridge.outline()["cells"] if (bridge := host.editor.bridge) else []
        self._index = {cell["id"]: index for index, cell in enumerate(self._cells)}
        self.is_known = self._id in self._index
        self._own = {self._key(cell) for cell in map(self._at, own) if cell} | {self._id or ""}

    def is_above(self, position: int) -> bool:
        return (cell := self._at(position)) is not None and self._key(cell) in self._above

    def is_surely_below(self, position: int) -> bool:
        cell = self._at(position)
        return (
            self.is_known
            and bool(cell and self._key(cell) in self._index)
            and not self.is_above(position)
        )

    def ran_all_above(self, since: int) -> bool:
        latest = [
            cell for key, cell in self._latest.items() if key in self._above and cell.has_code
        ]
        return bool(latest) and all(cell.start >= since for cell in latest)

    def ids_through_this(self) -> list[str]:
        return [cell["id"] for cell in self._cells[: self._index.get(self._id, -1) + 1]]

    def others_mention(self, name: str) -> bool:
        """Without an editor, a cell that has not run yet may."""
        others = (cell["source"] for cell in self._cells if cell["id"] != self._id)
        return not self.is_known or any(name in source for source in others)

    def name(self, cell: Executed) -> str:
        index = self._index.get(self._key(cell))
        return cell_name(None if index is None else index + 1, cell.source)

    def editor_id(self, cell: Executed) -> str | None:
        return str(key) if (key := self._key(cell)) in self._index else None

    def made_below(self) -> dict[str, Executed]:
        """Return the variables whose present value a cell below has had a part in."""
        found: dict[str, Executed] = {}
        for cell in self._executed:
            if (key := self._key(cell)) in self._above:
                for name in bound_afresh(found, self._code(cell)) if found else ():
                    del found[name]
            elif key not in self._own:
                found = dict.fromkeys(self._changed_by(cell), cell) | found
        libraries = {name for name in found if is_code(self._namespace.get(name))}
        above = (cell for key, cell in self._latest.items() if libraries and key in self._above)
        imported = {name for cell in above for name in imports_of("\n".join(self._code(cell)))}
        at_hand = libraries & {name.partition(".")[0] for name in imported}
        return {name: cell for name, cell in found.items() if name not in at_hand}

    def written_below(self, code: str) -> dict[str, Executed]:
        """Return the files that the code names, and that were last written as a cell below ran."""
        others = self._above | self._own
        below = [cell for cell in self._executed if self._key(cell) not in others]
        return {
            short_name(path, self._workspace): cell
            for path, written in (_named_files(code, self._namespace) if below else ())
            for cell in below
            if cell.during and cell.during[0] - _TICK_SECONDS <= written <= cell.during[1]
        }

    def _changed_by(self, cell: Executed) -> set[str]:
        """Include what its steps were seen to change, and the other names of what it edited."""
        flow, namespace = self._flow(cell), self._namespace
        edited = {id(namespace[name]) for name in flow.writes - flow.binds if name in namespace}
        aliases = {name for name, value in list(namespace.items()) if id(value) in edited}
        positions = (n for n in range(cell.start, cell.end) if n not in self._void)
        return flow.writes.union(aliases, *(self._seen.get(n, ()) for n in positions))

    def resting_on(
        self, changed: Collection[str], taken: Collection[int], figures: Collection[str]
    ) -> list[Executed]:
        """Return the cells below that used what has `changed`, or whose code was `taken` back.

        The files of saved `figures` count only for a cell that names them.
        """
        # Any cell may have read a file, a module or a setting.
        everything = not all(name.isidentifier() or name in figures for name in changed)
        affected, found = set(changed), []
        for cell in sorted(self._latest.values(), key=self._place):
            is_below = self._key(cell) not in self._above | self._own
            if not is_below:
                for definition in self._definitions(cell):
                    affected |= definition.binds if definition.inputs & affected else set()
            elif self.is_known and self._key(cell) not in self._index:
                continue
            elif cell.has_code and (
                everything
                or cell in self._out_of_date
                or self._flow(cell).names & affected
                or any(PurePath(name).name in cell.source for name in figures)
                or any(n in taken for n in range(cell.start, cell.end))
            ):
                found.append(cell)
                affected |= self._flow(cell, taken).writes
        return found

    @cached_property
    def _latest(self) -> dict[Hashable, Executed]:
        """In the order of their first runs."""
        return {self._key(cell): cell for cell in self._executed}

    @cached_property
    def _above(self) -> set[Hashable]:
        if self.is_known:
            return {cell["id"] for cell in self._cells[: self._index[self._id]]}
        keys = list(self._latest)
        return set(keys[: next((n for n, key in enumerate(keys) if key in self._own), len(keys))])

    @cached_property
    def _ids_by_source(self) -> dict[str, str]:
        ran = {c.source.strip(): id for c in reversed(self._executed) if (id := self._id_of(c))}
        return ran | {cell["source"].strip(): cell["id"] for cell in reversed(self._cells)}

    def _id_of(self, cell: Executed) -> str | None:
        return cell.id if self._id is None or are_comparable(cell.id, self._id) else None

    def _key(self, cell: Executed) -> Hashable:
        """Some frontends send no id, and none is known from before the extension was loaded."""
        return self._id_of(cell) or self._ids_by_source.get(cell.source.strip()) or cell.typed

    def _place(self, cell: Executed) -> tuple[bool, int]:
        key = self._key(cell)
        return key not in self._above, self._index.get(key, 0)

    def _at(self, position: int) -> Executed | None:
        index = bisect_right(self._starts, position) - 1
        return (
            self._executed[index] if index >= 0 and position < self._executed[index].end else None
        )

    def _code(self, cell: Executed, also: Collection[int] = ()) -> list[str]:
        positions = range(cell.start, cell.end)
        return [self._sources[n] for n in positions if n not in self._void or n in also]

    def _flow(self, cell: Executed, also: Collection[int] = ()) -> Flow:
        total = Flow()
        for flow in map(flow_of, self._code(cell, also)):
            total.inputs.update(flow.inputs - total.binds)
            total.binds.update(flow.binds)
            total.writes.update(flow.writes)
        return total

    def _definitions(self, cell: Executed) -> list[Flow]:
        """A function or a class reads its globals only when it is used."""
        nodes = (node for code in self._code(cell) for node in statements_of(code))
        deferring = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
        return [flow_of(n) for n in nodes if isinstance(getattr(n, "value", n), deferring)]


def _named_files(code: str, namespace: Mapping[str, object]) -> Iterator[tuple[Path, float]]:
    """Yield each with the time that it was last written."""
    for named in mentions.in_code(code, namespace).paths:
        with contextlib.suppress(OSError):
            paths = map(Path, [named, *glob.iglob(named)])  # noqa: PTH207  The pattern is absolute.
            yield from ((path, path.stat().st_mtime) for path in paths if path.is_file())
