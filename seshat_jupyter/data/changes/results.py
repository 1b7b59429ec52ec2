"""What comparing returns."""

from dataclasses import dataclass, field


@dataclass
class Comparison:
    """How one value differs from another: facts are phrases, and warnings are sentences."""

    facts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Those of the facts that say only that a sample showed no change.
    inconclusive: list[str] = field(default_factory=list, repr=False, compare=False)
    # The warnings that blame a cast, by column position, for what reads the code to revise.
    casts: dict[int, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def same(self) -> bool:
        """True only if the values are known to be equal, which a sample cannot show."""
        return not self.facts


@dataclass(frozen=True, slots=True)
class DataDiff:
    """One line for each variable that a step changed, and what looks like a mistake."""

    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
