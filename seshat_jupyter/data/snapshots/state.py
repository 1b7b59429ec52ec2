"""One level of one object, as it was at one moment."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from seshat_jupyter.data.snapshots.change import UNKNOWN
from seshat_jupyter.data.snapshots.identity import same_items
from seshat_jupyter.system.attempts import attempt

# Gives any object as it was before the step.
Past = Callable[[Any], Any]
TOO_LARGE = "too large to copy"


class State:
    """The base class stands for an object that cannot change but leads to others.

    Attributes:
        children: What the object held. A change to one of them is a change to the object.
        parts: The children that are the object's own storage, and are restored along with it.
        leads: What code can get to from the object without it being part of the value.
        caches: The ids of the children that reading may change.
        whole: If anything in the object changed, all of it goes back, caches included.
    """

    children: Sequence[Any] = ()
    parts: Sequence[Any] = ()
    leads: Sequence[Any] = ()
    caches: Collection[int] = ()
    whole = False

    def __init__(self, target: Any) -> None:
        self.target = target

    @classmethod
    def cost(cls, target: Any) -> int:
        """Return the bytes that saving `target` would copy."""
        return 0

    @classmethod
    def glance(cls, target: Any) -> "State":
        """Find the children and copy nothing large."""
        return cls(target)

    @classmethod
    def watch(cls, target: Any, room: int) -> "State":
        """Keep enough to notice a later change, though perhaps not to reverse it."""
        state = cls(target) if cls.cost(target) <= room else cls.glance(target)
        if isinstance(state, Sealed):
            state.take_reading()
        return state

    def again(self) -> "State":
        """Save the same thing as it is now."""
        return type(self)(self.target)

    def unchanged(self) -> bool:
        return True

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        """Tell whether the value is another one, and has not just filled in a cache.

        It is asked once this level has `changed`, or something below it has. `assigned` names
        attributes that the person's code sets, which are no library's cache.
        """
        return changed

    def restorable(self) -> bool:
        return True

    def restore(self) -> None:
        """Write the saved level back into the object."""

    def old(self, past: Past) -> Any:
        """Build a separate value that looks as the object did."""
        return UNKNOWN

    def copies(self) -> list[Any]:
        """Return what this keeps alive besides the object."""
        return []


class Sealed(State):
    """An object that is not saved. A probe, where there is one, tells whether it changed."""

    def __init__(
        self,
        target: Any,
        reason: str,
        children: Sequence[Any] = (),
        probe: Callable[[Any], Collection[Any]] | None = None,
    ) -> None:
        self.target = target
        self.reason = reason
        self.children = children
        self.probe = probe
        self.reading: Collection[Any] | None = None

    def _read(self) -> Collection[Any] | None:
        probe = self.probe
        return None if probe is None else attempt(lambda: probe(self.target), None)

    def take_reading(self) -> None:
        self.reading = self._read()

    def unchanged(self) -> bool:
        if self.reading is None:
            return True
        now = self._read()
        return now is not None and same_items(self.reading, now)

    def restorable(self) -> bool:
        return False


class Detached(State):
    """A state that belongs to no single object, and is watched by saving it again."""

    target = None
