"""A helper's answer: plain lines for the model, and a Markdown table for the person."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.runtime.execution.assets import Displayed
from seshat_jupyter.runtime.state.privacy import Privacy

Cell = str | int | float | None

# Text with any other character could become markup, a link or a formula.
_HARMLESS = re.compile(r"(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ .,;%()+\-−=/'×÷°…]|:(?= ))*")


class Refusal(PlainError):
    """An error that quotes none of the person's data, so the model may always read it."""


@dataclass
class Report:
    title: str
    rows: Sequence[Sequence[Cell]]
    header: Sequence[str] = ("", "value")
    notes: list[str] = field(default_factory=list)

    def result(self, privacy: Privacy, live: bool) -> ToolResult:
        """What was worked out from `live` variables is withheld under schema privacy."""
        lines = [" | ".join(number(cell, 15) for cell in row) for row in self.rows]
        header = [" | ".join(self.header)] if len(self.header) > 2 or self.header[0] else []
        text = "\n".join([self.title, *header, *lines, *self.notes])
        view = Displayed(privacy.redact_data({"text/markdown": self._table(), "text/plain": text}))
        return ToolResult(text, view=view, without_values=None if live else text)

    def _table(self) -> str:
        def line(cells: Sequence[Cell]) -> str:
            shown = (_literal(number(cell, 6, grouped=True)).replace("|", "\\|") for cell in cells)
            return f"| {' | '.join(shown)} |"

        rule = f"|:--|{'--:|' * (len(self.header) - 1)}"
        table = "\n".join([line(self.header), rule, *map(line, self.rows)])
        return "\n\n".join([f"**{_literal(self.title)}**", table, *map(_literal, self.notes)])


def number(value: Cell, digits: int = 15, grouped: bool = False) -> str:
    """With `grouped`, for a person: thousands are marked, and large amounts keep their cents."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return "undefined"
    if isinstance(value, int):
        return f"{value:,}" if grouped and abs(value) < 10**21 else str(value)
    if grouped and 1_000 <= abs(value) < 1e15:
        return f"{value:,.2f}".removesuffix(".00")
    return f"{value + 0.0:.{digits}g}"


def _literal(text: str) -> str:
    text = " ".join(text.split())
    if _HARMLESS.fullmatch(text) and "www." not in text.lower():
        return text
    # A backslash before a pipe would end a table's cell, even inside a code span.
    text = text.replace("\\|", "\\ |")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"
