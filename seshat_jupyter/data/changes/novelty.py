"""What is new in rows that could not be matched, column by column."""

from dataclasses import dataclass, field

import numpy as np

from seshat_jupyter.data.changes.content import ContentMatch
from seshat_jupyter.data.changes.hashes import combined, found_in, surplus

_MAX_TRIALS = 16


@dataclass
class Novelty:
    """Columns go by their place among those compared.

    Attributes:
        counts: The values and the nulls that no spare old row accounts for.
        suspects: Columns that hold only familiar values, in combinations that are not.
    """

    counts: dict[int, tuple[int, int]] = field(default_factory=dict)
    suspects: list[int] = field(default_factory=list)


def novelty(match: ContentMatch, skipped: int) -> Novelty:
    """The first `skipped` columns of the match are index levels, and are left out."""
    rows = np.flatnonzero(match.source < 0)
    # Where rows may be copies, as after a join, an old row accounts for any number of them.
    copied = match.new_rows > match.old_rows or match.has_copies(rows)
    places = None if copied else np.flatnonzero(match.free)
    old, new, pairs = match.old[skipped:], match.new[skipped:], match.pairs[skipped:]

    def unexplained(columns: list[int], nulls_of: int | None = None) -> int:
        chosen = rows if nulls_of is None else rows[pairs[nulls_of].new.nulls[rows]]
        if not (columns and len(chosen)):
            return 0
        was = combined([old[c] for c in columns], places)
        now = combined([new[c] for c in columns], chosen)
        return int(np.count_nonzero(~found_in(was, now))) if copied else surplus(was, now)

    changed = [c for c in range(len(pairs)) if unexplained([c])]
    familiar = sorted(set(range(len(pairs))) - set(changed))
    found = Novelty()
    if len(familiar) > 1 and unexplained(familiar):
        trials = familiar if len(familiar) <= _MAX_TRIALS else []
        culprits = [c for c in trials if not unexplained([k for k in familiar if k != c])]
        if len(culprits) == 1:
            changed = sorted(changed + culprits)
            familiar.remove(*culprits)
        else:
            found.suspects, familiar = culprits or familiar, []
    for c in changed:
        nulls = unexplained([*familiar, c], nulls_of=c)
        found.counts[c] = unexplained([*familiar, c]) - nulls, nulls
    return found
