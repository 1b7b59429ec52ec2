"""Taking back what code did to the person's variables.

Every mutable object that a step can reach is saved one level deep, with its children kept by
identity. Writing those levels back in place restores values, aliases and cycles alike. A level
that lies outside Python is saved as its pickle. docs/undo-objects.md has the rules.
"""

from seshat_jupyter.data.snapshots.change import UNKNOWN, Step, VariableChange
from seshat_jupyter.data.snapshots.checkpoint import VariableCheckpoint, retained_bytes
from seshat_jupyter.data.snapshots.spares import limit_spares

__all__ = [
    "UNKNOWN",
    "Step",
    "VariableChange",
    "VariableCheckpoint",
    "limit_spares",
    "retained_bytes",
]
