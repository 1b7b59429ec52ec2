"""One turn's changes to the variables, and the means to take them back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from seshat_jupyter.data.snapshots import catalog, opaque
from seshat_jupyter.data.snapshots.capture import MOST_OBJECTS, Capture
from seshat_jupyter.data.snapshots.change import ABSENT, Step
from seshat_jupyter.data.snapshots.comparison import Comparison, has_changed
from seshat_jupyter.data.snapshots.identity import same
from seshat_jupyter.data.snapshots.memory import Footprint
from seshat_jupyter.data.snapshots.randomness import RandomState
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Sealed, State
from seshat_jupyter.system.attempts import quietly
from seshat_jupyter.system.interrupts import uninterrupted

# What the bookkeeping for one object takes, beside its copy.
_BYTES_PER_STATE = 400


@dataclass(frozen=True, eq=False, repr=False)
class _Side:
    """The variables on one side of a turn: before it or after it."""

    bindings: dict[str, Any] = field(default_factory=dict)
    states: dict[int, State] = field(default_factory=dict)
    generators: dict[str, State] = field(default_factory=dict)
    owners: dict[int, set[str]] = field(default_factory=dict)

    def objects(self) -> Iterator[Any]:
        yield from self.bindings.values()
        for state in self.states.values():
            yield state.target
            yield from state.copies()


class VariableCheckpoint:
    """Records what the steps of one turn do to `namespace`, so that `swap` can reverse it.

    Args:
        hidden: Gives the host's own names, which count only once they are rebound.
        limit: The most bytes to copy. What would not fit is named in `unrestorable` if it changes.

    Attributes:
        size: An upper bound on the bytes kept alive, as of the last step or swap.
    """

    def __init__(
        self, namespace: dict[str, Any], hidden: Callable[[], Mapping[str, object]], limit: int
    ) -> None:
        self._namespace = namespace
        self._hidden = hidden
        self._limit = limit
        self._saved = _Side()  # What a swap puts in place.
        self._expected = _Side()  # What it should find there. This is only watched.
        self._copied = 0
        self._born: set[int] = set()
        self._lost: dict[int, str] = {}
        self.unrestorable: list[str] = []
        self.size = 0

    @property
    def names(self) -> set[str]:
        """The variables that the turn changed."""
        return set(self._saved.bindings).union(*self._saved.owners.values())

    @contextmanager
    def step(self, code: str | None) -> Iterator[Step]:
        """Record what the block does. `code` is the Python that it runs, or None if unknown."""
        step = Step()
        with quietly():
            before = Capture(self._namespace, self._hidden(), code, self._limit - self._copied)
        try:
            yield step
        finally:
            try:
                with uninterrupted(), quietly():
                    self._record(Comparison(before, self._hidden()), step)
            finally:
                del before  # A traceback keeps this frame, and must not keep the copies.

    def _record(self, found: Comparison, step: Step) -> None:
        losses = [
            (key, f"{name} ({reason})")
            for key, name, reason in found.losses()
            if key not in self._saved.states
            and (key not in self._born or reason in opaque.EXTERNAL)
        ]
        if found.rebound or found.changed or found.generators:
            saved = self._merged(found)
            watched = {} if found.changed else self._expected.states
            self._saved, self._expected = saved, self._watch(saved, watched)
            fresh = self._expected.states.keys() - found.before.states.keys() - watched.keys()
            self._born = (self._born | fresh) & self._expected.states.keys()
            self._measure()
        self._lost.update(losses)
        step.unrestorable = list(dict.fromkeys(phrase for _, phrase in losses))
        self.unrestorable = list(dict.fromkeys(self.unrestorable + step.unrestorable))
        step.changes = list(found.changes())
        step.changed_state = bool(
            found.rebound
            or found.changed
            or found.generators
            or found.seeded_new_generator()
            or any(found.losses())
        )

    def _merged(self, found: Comparison) -> _Side:
        """Add a step to what is saved. The earliest state of each thing wins."""
        saved = self._saved
        bindings = found.rebound | saved.bindings
        states, owners = dict(saved.states), dict(saved.owners)
        for key, names in found.owners.items():
            state = found.before.states[key]
            if key not in states and state.restorable() and not self._was_lost(key):
                states[key] = state
                self._copied += catalog.cost(state.target)
            if key in states or key in found.changed:
                owners[key] = owners.get(key, set()) | names
        back = {n for n, value in bindings.items() if same(value, self._namespace.get(n, ABSENT))}
        if passing := {name for name in back if bindings[name] is ABSENT}:
            owners = {key: names - passing for key, names in owners.items()}
            states = {k: s for k, s in states.items() if owners[k] or k not in self._born}
        bindings = {name: value for name, value in bindings.items() if name not in back}
        return _Side(bindings, states, {**found.generators, **saved.generators}, owners)

    def _was_lost(self, key: int) -> bool:
        # A later copy would bring back a state from the middle of the turn.
        return self._lost.get(key, "").endswith(f"({TOO_LARGE})")

    def _watch(self, saved: _Side, known: Mapping[int, State]) -> _Side:
        """Note the present state of all that a swap would overwrite or take away."""
        bindings = {name: self._namespace.get(name, ABSENT) for name in saved.bindings}
        side = _Side(bindings, {}, {n: RandomState(s.target) for n, s in saved.generators.items()})
        aliases: dict[int, set[str]] = defaultdict(set)
        for name, value in bindings.items():
            aliases[id(value)].add(name)
        pending = [(value, aliases[id(value)]) for value in bindings.values()]
        pending += [(state.target, saved.owners[key]) for key, state in saved.states.items()]
        room = self._limit
        for value, names in pending:
            key = id(value)
            if key in side.states:
                side.owners[key] = side.owners[key] | names
                continue
            state = (
                None if value is self._namespace else known.get(key) or catalog.watch(value, room)
            )
            if state is None:
                continue
            if not isinstance(state, Sealed):
                room = max(0, room - catalog.cost(value))
            side.states[key], side.owners[key] = state, names
            # Children that both sides hold stay as they are, whatever a swap does.
            staying = set(map(id, saved.states[key].children)) if key in saved.states else ()
            children = [child for child in state.children if id(child) not in staying]
            if len(pending) + len(children) <= MOST_OBJECTS + len(saved.states):
                pending += [(child, names) for child in children]
        return side

    def _objects(self) -> list[Any]:
        return [*self._saved.objects(), *self._expected.objects()]

    def _overhead(self) -> int:
        return _BYTES_PER_STATE * (len(self._saved.states) + len(self._expected.states))

    def _measure(self) -> None:
        self.size = Footprint(self._objects(), self._namespace).total + self._overhead()

    def conflicts(self) -> list[str]:
        """Name the variables whose later changes a swap would overwrite."""
        expected = self._expected
        names = {
            name
            for name, value in expected.bindings.items()
            if not same(value, self._namespace.get(name, ABSENT))
        }
        with quietly():
            changed = [key for key, state in expected.states.items() if has_changed(state)]
        for key in changed:
            names |= expected.owners[key] or {"an object that no variable names"}
        return sorted(names)

    def swap(self) -> None:
        """Undo the turn, or redo it if it is undone. What this overwrites is kept for next time."""
        with quietly():
            wanted = self._restorable_part()
            present = self._present(wanted)
            with uninterrupted():
                previous = self._saved, self._expected, self.size
                try:
                    self._apply(wanted)
                    self._saved, self._expected = present, self._watch(present, {})
                    self._measure()
                except BaseException:
                    self._saved, self._expected, self.size = previous
                    self._apply(present)
                    raise

    def _restorable_part(self) -> _Side:
        saved, expected = self._saved, self._expected
        return replace(
            saved,
            states={key: state for key, state in saved.states.items() if state.restorable()},
            # Once other code has drawn from a shared generator, rewinding would repeat its numbers.
            generators={
                name: state
                for name, state in saved.generators.items()
                if expected.generators[name].unchanged()
            },
        )

    def _present(self, wanted: _Side) -> _Side:
        return replace(
            wanted,
            bindings={name: self._namespace.get(name, ABSENT) for name in wanted.bindings},
            states={key: type(state)(state.target) for key, state in wanted.states.items()},
            generators={n: RandomState(state.target) for n, state in wanted.generators.items()},
        )

    def _apply(self, side: _Side) -> None:
        for state in (*side.states.values(), *side.generators.values()):
            state.restore()
        for name, value in side.bindings.items():
            if value is ABSENT:
                self._namespace.pop(name, None)
            else:
                self._namespace[name] = value


def retained_bytes(checkpoints: Iterable[VariableCheckpoint], namespace: Mapping[str, Any]) -> int:
    """Estimate the memory that only these checkpoints keep alive."""
    checkpoints = list(checkpoints)
    with quietly():
        footprint = Footprint((item for c in checkpoints for item in c._objects()), namespace)
        if footprint.total:
            footprint.discount(v for name, v in list(namespace.items()) if name != "__builtins__")
    return footprint.total + sum(checkpoint._overhead() for checkpoint in checkpoints)
