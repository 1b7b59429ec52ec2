"""Which cells will run, and which names they use too early, from the code alone."""

import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from seshat_jupyter.analysis.names import Use, uses_in
from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import cell_name
from seshat_jupyter.documents.ipynb.cells import tags_of
from seshat_jupyter.runtime.kernels.kernel import refusal
from seshat_jupyter.store.export import PlainCell, plain_cell
from seshat_jupyter.tools.notebook.calls import CellCalls, FindTool

SKIP_TAGS = ("expensive", "skip-execution")
BINDING = ("bind", "import")
READING = ("read", "call", "mention")

_DRAWS = re.compile(r"random\.|\brng\b|\.(sample|shuffle|rvs)\(")
_GIVEN = re.compile(r"In|Out|display|get_ipython|exit|quit|_+|_i+|_i?\d+|_[iod]h|__\w+__")


@dataclass
class Cell:
    """A code cell.

    Attributes:
        source: As it is in the notebook. `plain` is what runs, and `code` that with its
            `%agent_call` lines as they were written.
        unmade: The names that its skipped magics would have bound.
        skip_tag: The tag that keeps it from running.
        waits_for: The names that keep it from running, because skipped cells make them.
    """

    index: int
    source: str
    plain: PlainCell
    code: str
    uses: list[Use]
    may_fail: bool = False
    skip_tag: str = ""
    unmade: set[str] = field(default_factory=set)
    waits_for: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return cell_name(self.index + 1, self.source)

    @property
    def runs(self) -> bool:
        return not (self.skip_tag or self.waits_for)

    def binds(self, name: str) -> bool:
        return any(use.name == name and use.action in (*BINDING, "maybe") for use in self.uses)

    def changes(self, name: str) -> bool:
        return any((use.name, use.action) == (name, "change") for use in self.uses)


@dataclass(frozen=True)
class Missing:
    """A name that no earlier code defines. `through` is the called function that reads it."""

    name: str
    cell: Cell
    through: str = ""


@dataclass
class Plan:
    """`unchecked` holds the names whose final value depends on a cell that is not run."""

    cells: list[Cell]
    missing: list[Missing] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)

    def user_of(self, name: str) -> Cell | None:
        """Return the first cell that would fail without this global, if its code were reached."""
        for cell in self.cells:
            if any(name in u.needs or (u.name, u.action) == (name, "read") for u in cell.uses):
                return cell
        return None


def is_given(name: str) -> bool:
    return hasattr(builtins, name) or bool(_GIVEN.fullmatch(name))


def make_plan(cells: list[Json], python: bool = True, find_tool: FindTool = lambda _: None) -> Plan:
    plan = Plan(list(_code_cells(cells, python, find_tool)))
    _find_missing(plan)
    _find_dependents(plan)
    return plan


def _code_cells(cells: list[Json], python: bool, find_tool: FindTool) -> Iterator[Cell]:
    for index, cell in enumerate(cells):
        source = "".join(cell.get("source") or "")
        if cell.get("cell_type") != "code" or not source.strip():
            continue
        calls = CellCalls(find_tool)
        try:
            plain = (
                plain_cell(source, cell.get("id"), calls.to_run) if python else PlainCell(source)
            )
        except ConfigError as error:
            bare = f"Cell {index + 1} is a %%agent cell that cannot be read."
            raise refusal(bare, f"In {cell_name(index + 1, source)}: {error}") from None
        tags = tags_of(cell)
        skip_tag = next((tag for tag in SKIP_TAGS if tag in tags), "")
        alike = plain_cell(source, None, calls.to_analyse) if calls.written else plain
        uses = [Use("maybe", name, 1) for name in calls.unmade]
        uses += uses_in(alike.source) if python else []
        code, may_fail = calls.as_written(plain.source), "raises-exception" in tags
        yield Cell(index, source, plain, code, uses, may_fail, skip_tag, calls.unmade)


def names_reached(name: str, defined: Mapping[str, Use], functions_only: bool = False) -> list[str]:
    """Return a name, and the globals that its code reads, directly or through other code."""
    found = [name]
    for reached in found:
        if (use := defined.get(reached)) and (use.is_function or not functions_only):
            found += sorted(use.needs.difference(found))
    return found


def _find_missing(plan: Plan) -> None:
    defined: dict[str, Use] = {}
    reported: set[str] = set()
    for cell in plan.cells:
        for use in cell.uses:
            if use.action == "open":
                return  # From here on any name may exist, and only the run can tell.
            if use.action in BINDING or (use.action == "maybe" and use.name not in defined):
                defined[use.name] = use
            elif use.action == "delete":
                defined.pop(use.name, None)
            elif use.action in ("read", "call") and not cell.may_fail:
                names = (
                    names_reached(use.name, defined, True) if use.action == "call" else [use.name]
                )
                for name in names:
                    if name not in defined and name not in reported and not is_given(name):
                        reported.add(name)
                        plan.missing.append(Missing(name, cell, use.name * (name != use.name)))


def _find_dependents(plan: Plan) -> None:
    defined: dict[str, Use] = {}
    unchecked, skipped_open, skipped_draws = plan.unchecked, False, False
    for cell in plan.cells:
        own: dict[str, Use] = {}
        touched: set[str] = set()
        waits: dict[str, None] = {}
        unchecked |= cell.unmade
        for use in cell.uses:
            if use.action in BINDING:
                own[use.name] = use
            elif use.action == "maybe" and use.name not in unchecked:
                own.setdefault(use.name, use)
            elif use.action == "change":
                touched.add(use.name)
            elif use.action in READING:
                known = defined | own
                for name in names_reached(use.name, known):
                    touched |= known[name].sets | known[name].mutates if name in known else set()
                    unknown = name not in known and not is_given(name) and use.action != "mention"
                    if name not in own and (name in unchecked or (skipped_open and unknown)):
                        waits[name] = None
        cell.waits_for = [] if cell.skip_tag else list(waits)
        bound = {name for name, use in own.items() if use.action in BINDING}
        draws = bool(_DRAWS.search(cell.plain.source))
        if cell.runs:
            unchecked -= bound
            # A generator that a skipped cell would have advanced now gives other numbers.
            unchecked |= {n for n in bound if own[n].action == "bind" and draws and skipped_draws}
        else:
            skipped_draws = skipped_draws or draws
            # Calling into a library, or importing it once more, leaves its name as good as it was.
            imported = {name for name, use in defined.items() if use.action == "import"}
            rebound = {name for name in bound if own[name].action == "bind"}
            unchecked |= ((bound | touched) - imported) | rebound
            skipped_open = skipped_open or any(use.action == "open" for use in cell.uses)
        defined = own | defined | {name: own[name] for name in bound}
