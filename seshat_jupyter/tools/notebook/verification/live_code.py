"""The code that has run in the live kernel, and what of it a notebook is expected to hold."""

from collections.abc import Sequence

from seshat_jupyter.analysis.cells import parse_cell
from seshat_jupyter.analysis.magic_text import agent_cell, our_line_magics
from seshat_jupyter.analysis.names import bound_names, read_names, uses_in
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.kept import split_cell
from seshat_jupyter.store.plain_calls import CallLog


class LiveCode:
    """It is used on the main thread."""

    def __init__(self, session: SessionState) -> None:
        self._runner, self._timeline = session.host.runner, session.timeline
        self._calls = session.resources.get(CallLog)

    def standing(self) -> dict[int, str]:
        """Return the code by position, without what was taken back or was kept only in part."""
        dropped = self._timeline.void | self._timeline.left_out
        return {n: source for n, source in enumerate(self._runner.sources) if n not in dropped}

    def not_in(self, cells: Sequence[str]) -> list[str]:
        """Return the code that stands and is in none of these cells, the latest last."""
        saved = {"get_ipython().run_line_magic('load_ext', 'seshat_jupyter')"}
        for cell in cells:
            block = split_cell(parts[1])[1] if (parts := agent_cell(cell)) else None
            saved.update(_lines(self._runner.as_python(block.code if block else cell)))
        calls = {line.strip() for cell in cells for _, line in our_line_magics(cell)}
        ran = [code for n, code in self.standing().items() if self._calls.lines.get(n) not in calls]
        latest_last = list(dict.fromkeys(reversed(ran)))[::-1]
        return [source for source in latest_last if not saved.issuperset(_lines(source))]

    def not_rebuilt(self) -> set[str]:
        """Return the variables that rest on the parts of steps that were not kept."""
        timeline, sources = self._timeline, self._runner.sources
        partial = {
            position: {use.name for use in uses_in(sources[position])} & timeline.not_rebuilt
            for position in timeline.left_out - timeline.void
        }
        names = timeline.not_rebuilt.difference(*partial.values())
        for position in range(min(partial, default=len(sources)), len(sources)):
            if position in partial:
                names |= partial[position]
            elif (
                names and position not in timeline.void and (tree := parse_cell(sources[position]))
            ):
                for uses in map(uses_in, tree.body):
                    if names.isdisjoint(read_names(uses)):
                        names -= bound_names(uses)
                    else:
                        names |= {use.name for use in uses if use.action in ("bind", "change")}
        return names


def _lines(code: str) -> list[str]:
    found = (line.strip() for line in code.split("\n"))
    return [line for line in found if line and line[0] != "#" and "_magic('agent" not in line]
