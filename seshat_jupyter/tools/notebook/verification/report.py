"""Words the findings twice: in full, and without the person's values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from seshat_jupyter.analysis.names import uses_in
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, listed, shorten, strip_ansi
from seshat_jupyter.runtime.kernels import Execution
from seshat_jupyter.tools.notebook.verification.plan import BINDING, Cell, Missing, Plan
from seshat_jupyter.tools.notebook.verification.variables import Outcome

_MOST_PROBLEMS = 20
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_FRAME = re.compile(r"Cell In ?\[(\d+)\], line (\d+)")


@dataclass(frozen=True)
class Line:
    full: str
    bare: str

    def __add__(self, other: "Line | str") -> "Line":
        other = Line(other, other) if isinstance(other, str) else other
        return Line(self.full + other.full, self.bare + other.bare)


def plain(text: str) -> Line:
    return Line(text, text)


@dataclass
class Report:
    """Built on the main thread, since masking code reads the namespace.

    Attributes:
        mask: Takes the values out of code.
        live: The names in the live kernel, and `history` the code that ran there.
    """

    plan: Plan
    mask: Callable[[str], str]
    live: frozenset[str] = frozenset()
    history: Sequence[str] = ()
    problems: list[Line] = field(default_factory=list)
    notes: list[Line] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(plain(text))

    def failure(self, cell: Cell, execution: Execution, seconds: float) -> None:
        """Report the cell that stopped the run, and the names that later cells would miss."""
        error = next((o for o in reversed(execution.outputs) if o["output_type"] == "error"), {})
        name = None
        if execution.status == "timeout":
            line = plain(
                f"Cell {cell} was still running at the limit of {seconds:g} s. Allow more time, "
                "or tag the cell `expensive`."
            )
        elif execution.status == "died":
            line = plain(f"The kernel died in cell {cell}. It may have run out of memory.")
        else:
            line = self._error(cell, error, execution.count)
            found = _UNDEFINED.match(error.get("evalue", ""))
            name = found[1] if found and error["ename"] == "NameError" else None
        # A name that is not in the code came from a value, as through eval.
        if name and any(name in (u.name, *u.needs) for c in self.plan.cells for u in c.uses):
            known = (m for m in self.plan.missing if m.name == name and m.cell is cell)
            line += plain("\n  ") + self._undefined(next(known, Missing(name, cell)))
        elif any(not other.runs for other in self.plan.cells if other.index < cell.index):
            line += "\n  If it needs a file that a skipped cell writes, tag it `expensive` too."
        self.problems.append(line)
        first = cell.index if name else cell.index + 1
        for missing in self.plan.missing:
            if missing.cell.index >= first and missing.name != name and missing.cell.runs:
                self.problems.append(plain("Likely to fail too: ") + self._undefined(missing))

    def _error(self, cell: Cell, error: dict[str, str], number: int | None) -> Line:
        kind = shorten(str(error.get("ename") or "an error"), 80)
        message = shorten(strip_ansi(str(error.get("evalue", ""))), 500)
        bare = kind if kind.isidentifier() else "an error"
        line = plain(f"Cell {cell} fails with ") + Line(f"{kind}: {message}".rstrip(": "), bare)
        frame = _FRAME.search(strip_ansi("\n".join(error.get("traceback", ()))))
        source = cell.plain.source.lstrip("\n")
        if frame and int(frame[1]) == number and not source.startswith("%%"):
            line += plain("\n  at: ") + self._code(source, int(frame[2]))
        return line

    def _code(self, source: str, row: int) -> Line:
        def line_of(text: str) -> str:
            return shorten("".join(text.split("\n")[row - 1 : row]), 160) or "(not shown)"

        return Line(line_of(source), line_of(self.mask(source)))

    def _undefined(self, missing: Missing) -> Line:
        name, cell = missing.name, missing.cell
        through = f" (through {missing.through})" if missing.through else ""
        line = plain(f"`{name}` is used in cell {cell}{through}")
        binders = [other for other in self.plan.cells if other.binds(name)]
        earlier = [other for other in binders if other.index < cell.index]
        if earlier:
            return line + (
                f", but cell {earlier[-1]} did not define it in this run, or it was deleted since."
            )
        if later := next((other for other in binders if other.index > cell.index), None):
            return line + f" before cell {later} defines it. Move that definition up."
        if name in self.live and (origin := self._origin(name)):
            return line + (
                plain(", but only a deleted or since-edited cell defined it: ")
                + origin
                + f"\n  Add that code in a cell before cell {cell.index}."
            )
        where = ", though the live kernel has it" if name in self.live else ""
        return line + f", but no earlier code defines it{where}. Define it before that use."

    def _origin(self, name: str) -> Line | None:
        # Code such as x = x + 1 only carried the name on, so look for where it began.
        for source in reversed([source for source in self.history if name in source]):
            uses = [u for u in uses_in(source) if u.name == name and u.action != "maybe"]
            if uses and uses[0].action in BINDING:
                return self._code(source, uses[0].line)
        return None

    def variables(self, outcome: Outcome) -> None:
        leftovers = []
        for name in outcome.only_live:
            user = self.plan.user_of(name)
            if user and user.runs and not any(cell.binds(name) for cell in self.plan.cells):
                self.problems.append(self._undefined(Missing(name, user)))
            else:
                leftovers.append(name)
        for name, diff in outcome.different.items():
            line = plain(f"`{name}` differs (live → fresh): ") + Line(*diff)
            makers = [str(c) for c in self.plan.cells if c.binds(name) or c.changes(name)]
            self.problems.append(line + (f". Set in cell {listed(makers, 5)}." if makers else "."))
        if outcome.different:
            self.note(
                "A variable differs when a cell ran twice, out of order or in another version, or "
                "uses chance or the clock. If the live value is right, put the missing step in the "
                "notebook. If not, run its cells again."
            )
        groups = {
            "The fresh kernel has another version of": outcome.other_versions,
            "The same in both kernels": outcome.same,
            "Only in the live kernel, and the run did not need them": leftovers,
            "Only in the fresh kernel, so their cells have not run live": outcome.only_fresh,
        }
        for name, why in outcome.not_compared.items():
            groups.setdefault(f"Not compared ({why})", []).append(name)
        self.notes += [plain(f"{lead}: {listed(n, 12)}.") for lead, n in groups.items() if n]
        self.note("Functions, classes and modules are checked by name only.")

    def skips(self) -> None:
        cells = self.plan.cells
        groups = {
            "Not run, because of their tags": [f"{c}: {c.skip_tag}" for c in cells if c.skip_tag],
            "Not run, because they depend on those": [
                f"{c} needs {listed(c.waits_for, 3)}" for c in cells if c.waits_for
            ],
            "%agent lines and control magics were skipped": [
                str(c) for c in cells if c.plain.skipped and c.runs
            ],
            "%%agent prompts with no kept code were skipped": [
                str(c) for c in cells if c.plain.unanswered
            ],
        }
        for lead, found in groups.items():
            if found:
                more = f"; and {len(found) - 12:,} more" if len(found) > 12 else ""
                self.note(f"{lead}: cell {'; cell '.join(found[:12])}{more}.")
        if self.plan.unchecked:
            self.note(f"Left unchecked by skipping: {listed(sorted(self.plan.unchecked), 20)}.")
        for missing in [missing for missing in self.plan.missing if not missing.cell.runs][:5]:
            self.notes.append(plain("Likely to fail if run: ") + self._undefined(missing))

    def unsaved(self, sources: Sequence[str]) -> None:
        text = plain("The last saved file was checked, not the editor's copy.")
        if sources:
            first = next(n for n, row in enumerate(sources[-1].split("\n"), 1) if row.strip())
            text += (
                f" It lacks {count(len(sources), 'cell')} that ran live (deleted, edited or not "
                "saved yet). If you have unsaved edits, save and verify again. The latest: "
            )
            text += self._code(sources[-1], first)
        self.notes.append(text)

    def result(self, name: str, ran: int) -> ToolResult:
        total, problems = len(self.plan.cells), self.problems
        verdict = f"FAILED with {count(len(problems), 'problem')}" if problems else "passed"
        text = plain(
            f"{name}: {verdict}. {ran} of {count(total, 'code cell')} ran in a fresh kernel."
        )
        for line in problems[:_MOST_PROBLEMS]:
            text += plain("\n- ") + line
        if len(problems) > _MOST_PROBLEMS:
            text += f"\n- … and {len(problems) - _MOST_PROBLEMS:,} more."
        text += "\n\nNotes:" if self.notes else ""
        for line in self.notes:
            text += plain("\n- ") + line
        return ToolResult(text.full, is_error=bool(problems), without_values=text.bare)
