"""Which `%agent_call` lines are repeated when a notebook runs in another kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field

from seshat_jupyter.analysis.tool_calls import RUNS_CODE, WrittenCall, read_call, result_name
from seshat_jupyter.core.tool import Tool

# Their read-only tools need only variables and files: no model, no network, no earlier call.
_LOCAL_FAMILIES = ("kernel", "math", "files", "notebook", "code", "git")

FindTool = Callable[[str], Tool | None]


@dataclass
class CellCalls:
    """Rewrites the magics of one cell.

    Attributes:
        unmade: The names that skipped magics would have bound with `--to`.
        written: For each line of code that it made, the magic that it stands for.
    """

    find_tool: FindTool
    unmade: set[str] = field(default_factory=set)
    written: dict[str, str] = field(default_factory=dict)

    def to_run(self, indent: str, magic: str, line: str) -> str | None:
        if self._repeated(magic, line) is None:
            self.unmade.update(filter(None, [result_name(magic, line)]))
            return None
        code = f"__import__('seshat_jupyter.kernel.rerun').kernel.rerun.agent_call({line!r})"
        self.written[code] = f"%{magic} {line}"
        return indent + code

    def to_analyse(self, indent: str, magic: str, line: str) -> str | None:
        if (call := self._repeated(magic, line)) is None:
            return None
        return "\n".join(indent + row for row in call.likeness().split("\n"))

    def as_written(self, source: str) -> str:
        for code, magic in self.written.items():
            source = source.replace(code, magic)
        return source

    def _repeated(self, magic: str, line: str) -> WrittenCall | None:
        if magic != "agent_call" or not (call := read_call(line)):
            return None
        tool = self.find_tool(call.tool)
        looks = tool and tool.read_only and tool.family in _LOCAL_FAMILIES
        return (
            call
            if (tool.name if tool else call.tool) in RUNS_CODE or (looks and call.target)
            else None
        )
