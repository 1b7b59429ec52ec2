"""The view model of a turn's Undo button."""

from collections.abc import Collection
from typing import NamedTuple

from seshat_jupyter.core.text import listed


class UndoOffer(NamedTuple):
    """`label` is the button's in a cell, and `long_label` where other things can be undone too."""

    text: str
    label: str
    long_label: str
    undone: bool = False


def undo_offer(own: Collection[str], later: Collection[str], finished: bool) -> UndoOffer:
    """`later` is what the turns after it changed. Undoing it takes those back too."""
    text = f"{'Changed' if finished else 'The turn stopped after it had changed'} {listed(own)}."
    if not later:
        return UndoOffer(text, "Undo", "Undo this turn")
    label = "Undo this and later turns"
    return UndoOffer(f"{text} Later turns changed {listed(sorted(later))}.", label, label)


def redo_offer(own: Collection[str]) -> UndoOffer:
    return UndoOffer(f"Undone. It had changed {listed(own)}.", "Redo", "Redo this turn", True)
