"""Words the findings twice: in full, and without the person's values."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seshat_jupyter.analysis.magic_text import agent_cell
from seshat_jupyter.analysis.names import uses_in
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import capitalised, cell_name, count, listed, shorten, strip_ansi
from seshat_jupyter.runtime.kernels import Execution
from seshat_jupyter.tools.notebook.verification.news import News
from seshat_jupyter.tools.notebook.verification.plan import BINDING, Cell, Missing, Plan
from seshat_jupyter.tools.notebook.verification.variables import Outcome

_MOST_PROBLEMS = 20
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_NO_MAGIC = re.compile(r"magic (?:function )?`(%%?\w+)` not found")
_LOCKED = re.compile(
    r'(?:Could not set lock on|Cannot open(?=.*File is already open)) file "(?P<file>[^"]*)"'
    r"(?:.*?\(PID (?P<pid>\d+)\))?",
    re.DOTALL,
)
_NOT_KEPT = "a part of the agent's code that failed, was stopped or was held back, and was not kept"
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
        not_rebuilt: The live names that rest on code which we left out of the notebook.
        obstacle: What stopped the run, if the notebook is not to blame.
    """

    plan: Plan
    mask: Callable[[str], str]
    redact: Callable[[str], str]
    live: frozenset[str] = frozenset()
    history: Sequence[str] = ()
    not_rebuilt: Collection[str] = ()
    obstacle: Line | None = None
    problems: list[Line] = field(default_factory=list)
    notes: list[Line] = field(default_factory=list)
    _named: set[int] = field(default_factory=set)
    _excused: Sequence[str] = ()

    def note(self, text: str) -> None:
        self.notes.append(plain(text))

    def _name(self, cell: Cell) -> Line:
        self._named.add(cell.index)
        # Only code can be masked, so a prompt is left out.
        masked = "" if agent_cell(cell.source) else self.mask(cell.source)
        return Line(str(cell), cell_name(cell.index + 1, masked))

    def _subject(self, cell: Cell) -> Line:
        name = self._name(cell)
        return Line(capitalised(name.full), capitalised(name.bare))

    def _listed(self, details: Mapping[int, str], most: int) -> Line:
        """Name the cells that have these indices, each with its detail."""
        cells = [cell for cell in self.plan.cells if cell.index in details]
        names = [self._name(cell) + details[cell.index] for cell in cells[:most]]
        more = f"; and {len(cells) - most:,} more" if len(cells) > most else ""
        return Line("; ".join(n.full for n in names), "; ".join(n.bare for n in names)) + more

    def cells(self, lead: str, details: Mapping[int, str]) -> None:
        if details:
            self.notes.append(plain(f"{lead}: ") + self._listed(details, 12) + ".")

    def addresses(self) -> None:
        """Tell a model how to reach the cells that were named."""
        if self.problems and self._named:
            indices = [f"cell {index + 1} has index {index}" for index in sorted(self._named)]
            self.note(f"Notebook tools take an index from 0: {listed(indices, 12)}.")

    def command(self, cell: Cell, command: str, status: int) -> None:
        shown = Line(f"`{shorten(self.redact(command), 160)}`", "A shell command")
        self.problems.append(
            shown
            + f" failed with exit status {status} in "
            + self._name(cell)
            + ". If that is expected, tag the cell `raises-exception`."
        )

    def failure(self, cell: Cell, execution: Execution, news: News, seconds: float) -> None:
        """Report the cell that stopped the run, and the names that later cells would miss."""
        errors = (o for o in reversed(execution.outputs) if o["output_type"] == "error")
        error = next(errors, {}) | (news.error or {})  # A UsageError leaves no error output.
        message, name = str(error.get("evalue", "")), None
        if execution.status == "timeout":
            line = self._subject(cell) + (
                f" was still running at the limit of {seconds:g} s. Allow more time, "
                "or tag the cell `expensive`."
            )
        elif execution.status == "died":
            line = plain("The kernel died in ") + self._name(cell)
            line += ". It may have run out of memory."
        elif (lock := _LOCKED.search(message)) and lock["pid"] != str(news.pid):
            self.obstacle = self._locked(cell, lock)
            return
        else:
            line = self._error(cell, error, execution.count)
            found = _UNDEFINED.match(message)
            name = found[1] if found and error["ename"] == "NameError" else None
        # A name that is not in the code came from a value, as through eval.
        if name and any(name in (u.name, *u.needs) for c in self.plan.cells for u in c.uses):
            known = (m for m in self.plan.missing if m.name == name and m.cell is cell)
            line += plain("\n  ") + self._undefined(next(known, Missing(name, cell)))
        elif (magic := _NO_MAGIC.search(message)) and magic[1] in cell.source:
            line += (
                f"\n  No earlier cell loads the magic {magic[1]}. Check its spelling, or add the "
                "%load_ext that provides it."
            )
        elif any(not other.runs for other in self.plan.cells if other.index < cell.index):
            line += "\n  If it needs a file that a skipped cell writes, tag it `expensive` too."
        self.problems.append(line)
        first = cell.index if name else cell.index + 1
        for missing in self.plan.missing:
            if missing.cell.index >= first and missing.name != name and missing.cell.runs:
                self.problems.append(plain("Likely to fail too: ") + self._undefined(missing))

    def _locked(self, cell: Cell, lock: re.Match[str]) -> Line:
        holder = "another program" + (f" (process {lock['pid']})" if lock["pid"] else "")
        remedy = "Close it there, and verify again."
        if lock["pid"] == str(os.getpid()):
            holder = "your live kernel"
            remedy = "Close the connection, as with `con.close()`, and verify again."
        file = Line(f"the DuckDB file {Path(lock['file']).name}", "a DuckDB file")
        return (
            self._subject(cell)
            + " could not open "
            + file
            + (f", because {holder} has it locked. That is no fault of the notebook. {remedy}")
        )

    def _error(self, cell: Cell, error: dict[str, str], number: int | None) -> Line:
        kind = shorten(str(error.get("ename") or "an error"), 80)
        message = shorten(strip_ansi(str(error.get("evalue", ""))), 500)
        bare = kind if kind.isidentifier() else "an error"
        line = self._subject(cell) + " fails with " + Line(f"{kind}: {message}".rstrip(": "), bare)
        frame = _FRAME.search(strip_ansi("\n".join(error.get("traceback", ()))))
        source = cell.code.lstrip("\n")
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
        line = plain(f"`{name}` is used in ") + self._name(cell) + through
        binders = [other for other in self.plan.cells if other.binds(name)]
        if earlier := [other for other in binders if other.index < cell.index]:
            line += plain(", but ") + self._name(earlier[-1])
            return line + " did not define it in this run, or it was deleted since."
        if later := next((other for other in binders if other.index > cell.index), None):
            return line + " before " + self._name(later) + " defines it. Move that definition up."
        if name in self.not_rebuilt:
            return (
                line + f", but it rests on {_NOT_KEPT}. Ask for it again, or define it in a cell."
            )
        if name in self.live and (origin := self._origin(name)):
            return line + (
                plain(", but only a deleted or since-edited cell defined it: ")
                + origin
                + f"\n  Add that code above cell {cell.index + 1}."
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
        self._excused = [
            n for n in (*outcome.different, *outcome.only_live) if n in self.not_rebuilt
        ]
        for name in (name for name in outcome.only_live if name not in self._excused):
            user = self.plan.user_of(name)
            if user and user.runs and not any(cell.binds(name) for cell in self.plan.cells):
                self.problems.append(self._undefined(Missing(name, user)))
            else:
                leftovers.append(name)
        if self._excused:
            self.note(
                f"Run All does not rebuild what rests on {_NOT_KEPT}: {listed(self._excused)}."
            )
        for name, diff in outcome.different.items():
            line = plain(f"`{name}` differs (live → fresh): ") + Line(*diff) + "."
            if makers := {c.index: "" for c in self.plan.cells if c.binds(name) or c.changes(name)}:
                line += plain(" Set in ") + self._listed(makers, 5) + "."
            (self.notes if name in self._excused else self.problems).append(line)
        if outcome.different.keys() - self._excused:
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
        tagged = {c.index: f": {c.skip_tag}" for c in cells if c.skip_tag}
        self.cells("Not run, because of their tags", tagged)
        waiting = {c.index: f" needs {listed(c.waits_for, 3)}" for c in cells if c.waits_for}
        self.cells("Not run, because they depend on what was skipped", waiting)
        magics = {c.index: "" for c in cells if c.plain.skipped and c.runs}
        self.cells("%agent lines and control magics were skipped", magics)
        prompts = {c.index: "" for c in cells if c.plain.unanswered}
        self.cells("%%agent prompts with no kept code were skipped", prompts)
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
        verdict = "NOT CHECKED to the end" if self.obstacle else "passed"
        if problems:
            verdict = f"FAILED with {count(len(problems), 'problem')}"
        elif self._excused:
            verdict += f", but Run All does not rebuild {listed(self._excused, 3)}"
        text = plain(
            f"{name}: {verdict}. {ran} of {count(total, 'code cell')} ran in a fresh kernel."
        )
        for line in filter(None, [self.obstacle, *problems[:_MOST_PROBLEMS]]):
            text += plain("\n- ") + line
        if len(problems) > _MOST_PROBLEMS:
            text += f"\n- … and {len(problems) - _MOST_PROBLEMS:,} more."
        text += "\n\nNotes:" if self.notes else ""
        for line in self.notes:
            text += plain("\n- ") + line
        return ToolResult(
            text.full, is_error=bool(problems or self.obstacle), without_values=text.bare
        )
