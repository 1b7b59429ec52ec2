"""What comparing takes and returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from seshat_jupyter.core.changed_rows import ChangedRows

# Takes a column's name and a cell's whole text, and returns the text without its secrets.
Redact = Callable[[str, str], str]


def unredacted(column: str, text: str) -> str:
    return text


@dataclass
class Comparison:
    """How one value differs from another: facts are phrases, and warnings are sentences.

    Attributes:
        examples: Cells as they were and are.
        rows: For the person only.
        related: Most of the new rows were found among the old ones.
        casts: The warnings that blame a cast, by column position, for what reads the code.
    """

    facts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    rows: ChangedRows | None = field(default=None, repr=False)
    related: bool = field(default=False, repr=False, compare=False)
    casts: dict[int, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def same(self) -> bool:
        """True only if the values are known to be equal."""
        return not self.facts

    def __str__(self) -> str:
        examples = [f"e.g. {', '.join(self.examples)}"] if self.examples else []
        return "; ".join([*self.facts, *examples])


@dataclass(frozen=True, slots=True)
class DataDiff:
    """One line for each variable that a step changed, and what looks like a mistake.

    `rows` are for the person only, and stay out of the text of a diff.
    """

    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    rows: tuple[ChangedRows, ...] = field(default=(), repr=False)
