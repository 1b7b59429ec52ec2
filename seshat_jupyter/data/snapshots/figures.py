"""Saving matplotlib's objects. Drawing rewrites them, so a figure is judged by its look."""

import hashlib
from collections.abc import Collection
from typing import Any

from seshat_jupyter.data.snapshots.libraries import LibraryState
from seshat_jupyter.data.snapshots.recipes import Pickled
from seshat_jupyter.system.attempts import attempt


class DrawnState(LibraryState):
    """A part of a figure. It has not changed as long as the figure looks the same."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        # A transform takes itself off this list when it dies, and complains if it is not on it.
        parents = self.attributes.stored.get("_parents")
        self.children = [child for child in self.children if child is not parents]

    def is_cached(self, name: str, old: Any, new: Any) -> bool:
        # A colour map builds its table on first use.
        return name == "_isinit" or super().is_cached(name, old, new)


class FigureState(DrawnState):
    def __init__(self, target: Any) -> None:
        self.picture = attempt(lambda: _pickled(target), None)
        super().__init__(target)

    def looks_the_same(self) -> bool:
        """Draw copies of the figure as it was and as it is. If that fails, the answer is no."""

        def compare() -> bool:
            cls, before, now = type(self.target), self.picture, _pickled(self.target)
            return before is not None and (
                before.same(now) or _look(cls, before) == _look(cls, now)
            )

        return attempt(compare, False)

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        return True  # It is asked only if it looks different.

    def copies(self) -> list[Any]:
        return [*super().copies(), self.picture and self.picture.data]


def _pickled(figure: Any) -> Pickled:
    state = figure.__getstate__()
    state.pop("_restore_to_pylab", None)  # A copy must not open a window.
    return Pickled(state, figure)


def _look(cls: type, pickled: Pickled) -> bytes:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure: Any = object.__new__(cls)
    figure.__setstate__(pickled.load(figure))
    if figure.get_layout_engine() is not None:
        # Each drawing nudges an automatic layout, starting from where the last one left it.
        is_tight = type(figure.get_layout_engine()).__name__ == "TightLayoutEngine"
        if is_tight:
            figure.subplotpars.update(0.125, 0.11, 0.9, 0.88, 0.2, 0.2)
        if is_tight or type(figure.get_layout_engine()).__name__ == "ConstrainedLayoutEngine":
            figure._layout_engine = None
            for axes in figure.axes:
                if axes.get_subplotspec() is not None:
                    axes._set_position(axes.get_subplotspec().get_position(figure))
                elif hasattr(axes, "_colorbar"):
                    axes._set_position((0.9, 0.1, 0.03, 0.8))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return hashlib.sha1(canvas.buffer_rgba(), usedforsecurity=False).digest()
