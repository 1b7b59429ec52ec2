"""Writes the code and the notes. Text from a file enters the code only through `literal`."""

from collections import defaultdict
from collections.abc import Sequence

from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.data.loading.request import LoadPlan, LoadRequest

WIDTH = 88
# Stands for the column in a conversion. No literal holds it, since repr escapes it.
COLUMN = "\0"
# Where a chain of methods breaks if it is too long for one line.
BREAK = "\1"


def literal(value: object) -> str:
    if isinstance(value, list | dict):
        opening, items, closing = _members(value)
        return opening + ", ".join(items) + closing
    if not isinstance(value, str) or '"' in value:
        return repr(value)
    if "\\" in value and value.isprintable() and not value.endswith("\\"):
        return f'r"{value}"'
    return f'"{repr(value)[1:-1]}"'


def _members(value: list[object] | dict[object, object]) -> tuple[str, list[str], str]:
    if isinstance(value, dict):
        return "{", [f"{literal(k)}: {literal(v)}" for k, v in value.items()], "}"
    return "[", list(map(literal, value)), "]"


def listed_briefly(names: Sequence[str], most: int = 6) -> str:
    """Names from a file can be of any length."""
    return listed([shorten(name, 40) for name in names], most)


def _argument(key: str, value: object) -> str:
    line = f"    {key}={literal(value)},"
    if len(line) <= WIDTH or not isinstance(value, list | dict):
        return line
    opening, items, closing = _members(value)
    lines = [" " * 7]
    for item in items:
        if len(lines[-1]) + len(item) + 1 >= WIDTH and lines[-1].strip():
            lines.append(" " * 7)
        lines[-1] += f" {item},"
    return "\n".join([f"    {key}={opening}", *lines, f"    {closing},"])


class Script:
    """One call of a pandas reader, then steps on the whole frame, then on its columns."""

    def __init__(self, request: LoadRequest, reader: str) -> None:
        self.request = request
        self.reader = reader
        self.lead: list[str] = []  # Code that runs before the call.
        self.source = literal(request.written_as)
        self.arguments: dict[str, object] = {}
        self.steps: list[str] = []
        self._conversions: dict[str, list[str]] = defaultdict(list)
        self._notes: dict[str, list[str]] = {}

    def note(self, text: str, column: str | None = None) -> None:
        """Record a decision. Columns with the same note share a line."""
        columns = self._notes.setdefault(text, [])
        if column is not None:
            columns.append(column)

    def assign(self, expression: str) -> None:
        self.steps.append(f"{self.request.name} = {expression}")

    def chain(self, method: str) -> None:
        self.assign(f"{self.request.name}.{method}")

    def convert(self, column: str, expression: str) -> None:
        if expression != COLUMN:
            self._conversions[expression].append(column)

    def plan(self) -> LoadPlan:
        notes = [
            f"{listed_briefly(names)} {text}" if names else text
            for text, names in self._notes.items()
        ]
        code = "\n".join([*self.lead, self._call(), *self.steps, *self._conversion_lines()])
        return LoadPlan(code, tuple(notes))

    def _call(self) -> str:
        start = f"{self.request.name} = {self.request.pandas}.{self.reader}("
        path = self.source
        arguments = [f"{key}={literal(value)}" for key, value in self.arguments.items()]
        line = f"{start}{', '.join([path, *arguments])})"
        if len(line) <= WIDTH:
            return line
        arguments = [_argument(key, value) for key, value in self.arguments.items()]
        return "\n".join([start, f"    {path},", *arguments, ")"])

    def _conversion_lines(self) -> list[str]:
        lines = []
        for expression, columns in self._conversions.items():
            together = len(columns) > 3
            for key in [columns] if together else columns:
                target = f"{self.request.name}[{literal(key)}]"
                if together:
                    value = f"{target}.apply(lambda values: {expression.replace(COLUMN, 'values')})"
                else:
                    value = expression.replace(COLUMN, target)
                line = f"{target} = {value}".replace(BREAK, "")
                if len(line) > WIDTH:
                    line = f"{target} = (\n    {value}\n)".replace(BREAK, "\n    ")
                lines.append(line)
        return lines
