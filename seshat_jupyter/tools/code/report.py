"""A bounded answer, with and without the lines that could hold the person's values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, listed

BUDGET = 20_000


@dataclass
class Report:
    full: list[str] = field(default_factory=list)
    bare: list[str] = field(default_factory=list)

    def add(self, fact: str, detail: str = "") -> "Report":
        """`fact` holds only names, positions and counts. `detail` may quote code or output."""
        self.full.append(fact + detail)
        self.bare += [fact] if fact else []
        return self

    def section(self, title: str, rows: Sequence[tuple[str, str]], most: int = 50) -> "Report":
        if rows:
            self.add(f"{title} ({len(rows):,}):")
            for fact, detail in rows[:most]:
                self.add(f"  {fact}", detail and f"  {detail}")
            if len(rows) > most:
                self.add(f"  … and {len(rows) - most:,} more")
        return self

    def result(self, is_error: bool = False) -> ToolResult:
        text, bare = (clip("\n".join(lines), BUDGET) for lines in (self.full, self.bare))
        return ToolResult(text, is_error, without_values=bare)


def places_section(
    report: Report, title: str, rows: Sequence[tuple[str, str]], most: int
) -> Report:
    """Quote the first places, and give the rest as lines by file, so that each can be found."""
    report.section(title, rows, most)
    lines: dict[str, dict[str, None]] = {}
    for place, _ in rows[most:]:
        file, line, _ = place.rsplit(":", 2)
        lines.setdefault(file, {})[line] = None
    if lines:
        files = [f"{file}:{listed(numbers, 30)}" for file, numbers in lines.items()]
        report.add("    " + clip("; ".join(files), BUDGET // 12))
    return report
