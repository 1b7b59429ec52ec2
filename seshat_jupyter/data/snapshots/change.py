"""What one step did to the variables."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal


class _Missing(Enum):
    UNKNOWN = "unknown"
    ABSENT = "absent"


UNKNOWN = _Missing.UNKNOWN
ABSENT = _Missing.ABSENT


# Neither `==` nor `repr` may reach the person's values.
@dataclass(frozen=True, eq=False)
class VariableChange:
    """One variable that a step created, replaced, deleted, or changed in place.

    Attributes:
        name: For a variable of one of the person's modules, "module.name".
        old: The value before the step, or UNKNOWN. It may share unchanged parts with live
            values, so read it before more code runs.
        new: The live value, or UNKNOWN for a deleted variable.
        aliases: Other variables that are the same object. A change in place is reported once.
    """

    name: str
    action: Literal["created", "replaced", "deleted", "changed"]
    old: Any = field(repr=False)
    new: Any = field(repr=False)
    aliases: tuple[str, ...] = ()


@dataclass
class Step:
    """Filled in when the step's `with` block ends, however it ends.

    Attributes:
        settings: A line for each group of global settings that changed. It shows no values.
        moved: It read on in an open file, which undo does not wind back.
    """

    changes: list[VariableChange] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    changed_state: bool = False
    moved: bool = False
    unrestorable: list[str] = field(default_factory=list)
