"""One turn's changes to the variables, and the means to take them back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from seshat_jupyter.core.text import listed
from seshat_jupyter.data.snapshots import catalog, opaque, rewriting, spares
from seshat_jupyter.data.snapshots.arrays import ArrayState
from seshat_jupyter.data.snapshots.capture import Capture
from seshat_jupyter.data.snapshots.change import ABSENT, Step
from seshat_jupyter.data.snapshots.comparison import Comparison
from seshat_jupyter.data.snapshots.differences import Differences
from seshat_jupyter.data.snapshots.identity import same
from seshat_jupyter.data.snapshots.imports import enclosing_imports
from seshat_jupyter.data.snapshots.libraries import NativeState
from seshat_jupyter.data.snapshots.memory import Footprint
from seshat_jupyter.data.snapshots.state import Detached, State
from seshat_jupyter.data.snapshots.watching import Watch
from seshat_jupyter.system.attempts import quietly
from seshat_jupyter.system.garbage import uncollected
from seshat_jupyter.system.interrupts import uninterrupted

# What the bookkeeping for one object takes, beside its copy.
_BYTES_PER_STATE = 400


@dataclass(frozen=True, eq=False, repr=False)
class _Side:
    """The variables on one side of a turn: before it or after it.

    Attributes:
        states: In the order in which they were saved.
        cached: The states that are here only because a cache seems to have been filled.
    """

    bindings: dict[str, Any] = field(default_factory=dict)
    states: dict[int, State] = field(default_factory=dict)
    generators: dict[str, State] = field(default_factory=dict)
    owners: dict[int, set[str]] = field(default_factory=dict)
    cached: frozenset[int] = frozenset()

    def objects(self) -> Iterator[Any]:
        yield from self.bindings.values()
        for state in self.states.values():
            yield state.target
            yield from state.copies()


@dataclass(frozen=True, eq=False, repr=False)
class _Expected:
    """What a swap should find in place. This is only watched."""

    bindings: dict[str, Any]
    generators: dict[str, State]
    values: Watch
    caches: Watch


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
        self._scopes = {"": namespace}
        self._hidden = hidden
        self._limit = limit
        self._saved = _Side()  # What a swap puts in place.
        self._expected = self._watch(self._saved, {})
        self._capture: Capture | None = None
        self._included: set[str] = set()
        self._copied = 0
        self._born: set[int] = set()
        self._lost: dict[int, Any] = {}
        self._lost_names: set[str] = set()
        self.unrestorable: list[str] = []
        self.size = 0

    @property
    def names(self) -> set[str]:
        """The variables and settings that the turn changed, and that a swap fully restores."""
        names = set(self._saved.bindings).union(*self._saved.owners.values()) - self._lost_names
        whole = self._included & names
        return {name for name in names if name.rpartition(".")[0] not in whole}

    @contextmanager
    def step(self, code: str | None) -> Iterator[Step]:
        """Record what the block does. `code` is the Python that it runs, or None if unknown."""
        step = Step()
        with quietly():
            before = Capture(self._namespace, self._hidden(), code, self._limit - self._copied)
        try:
            self._capture = before
            with enclosing_imports(before.importing):
                yield step
        finally:
            try:
                with uninterrupted(), quietly(), uncollected():
                    self._record(Comparison(before, self._hidden()), step)
            finally:
                self._capture = None
                del before  # A traceback keeps this frame, and must not keep the copies.

    def include(self, name: str, *values: Any) -> None:
        """During a step, save what is about to change although its code does not reach it.

        In `names`, this one name then stands for all of a module's variables.
        """
        if self._capture:
            self._included.add(name)
            with quietly():
                self._capture.include(name, values)

    def _place(self, name: str) -> tuple[dict[str, Any], str]:
        module, _, variable = name.rpartition(".")
        return self._scopes[module], variable

    def _value(self, name: str) -> Any:
        scope, variable = self._place(name)
        return scope.get(variable, ABSENT)

    def _record(self, found: Comparison, step: Step) -> None:
        self._scopes |= found.before.scopes
        self._note_losses(found, step)
        changed = bool(found.rebound or found.owners or found.generators or found.settings)
        if changed or found.found:
            saved = self._merged(found)
            watched = {} if found.found or found.settings else self._expected.values.states
            self._saved, self._expected = saved, self._watch(saved, watched)
            seen = self._expected.values.states.keys()
            self._born = (self._born | (seen - found.before.states.keys() - watched.keys())) & seen
            self._measure()
        step.changes = list(found.changes())
        for group in dict.fromkeys(state.group for state in found.settings):
            names = [s.name for s in found.settings if s.group is group and s.name]
            step.settings.append(f"{group.name}: changed {listed(names) if names else ''}".strip())
        step.moved = bool(found.moved)
        step.changed_state = changed or found.moved or bool(found.lost or step.changes)
        for key, state in found.before.states.items():
            is_needed = key in found.found.touched or self._saved.states.get(key) is state
            if isinstance(state, ArrayState) and not is_needed:
                spares.give_back(state.target, state.saved)

    def _note_losses(self, found: Comparison, step: Step) -> None:
        made = {name for name, value in self._saved.bindings.items() if value is ABSENT}
        for key, (names, reason) in found.lost.items():
            # An earlier step may have saved it, or made it. A file outlasts its variable.
            if key in self._saved.states or (key in self._born and reason != opaque.MAPPED):
                continue
            # It is kept, since a later copy would bring back a state from the middle of the turn.
            self._lost[key] = found.states[key].target
            names = [name for name in names if name not in made] or names
            self._lost_names.update(names)
            step.unrestorable += [f"{name} ({reason})" for name in names]
        step.unrestorable = list(dict.fromkeys(step.unrestorable))
        self.unrestorable = list(dict.fromkeys(self.unrestorable + step.unrestorable))

    def _merged(self, found: Comparison) -> _Side:
        """Add a step to what is saved. The earliest state of each thing wins."""
        saved = self._saved
        bindings = found.rebound | saved.bindings
        states, owners = dict(saved.states), dict(saved.owners)
        for key in (*found.owners, *found.cached):
            state = found.states[key]
            if key not in states and key not in self._lost and state.restorable():
                states[key] = state
                self._copied += catalog.cost(state.target)
            if key in states and key in found.owners:
                owners[key] = owners.get(key, set()) | found.owners[key]
        for setting in found.settings:
            owners[setting.key] = {setting.group.name}
            if states.setdefault(setting.key, setting).unchanged():
                del states[setting.key], owners[setting.key]
        back = {name for name, value in bindings.items() if same(value, self._value(name))}
        cached = frozenset(states.keys() - owners.keys())
        if passing := {name for name in back if bindings[name] is ABSENT}:
            owners = {key: names - passing for key, names in owners.items()}
            states = {k: s for k, s in states.items() if owners.get(k) or k not in self._born}
        bindings = {name: value for name, value in bindings.items() if name not in back}
        return _Side(bindings, states, found.generators | saved.generators, owners, cached)

    def _watch(self, saved: _Side, known: Mapping[int, State]) -> _Expected:
        bindings = {name: self._value(name) for name in saved.bindings}
        values = {key: state for key, state in saved.states.items() if key not in saved.cached}
        caches = {key: state for key, state in saved.states.items() if key in saved.cached}
        return _Expected(
            bindings,
            {name: state.again() for name, state in saved.generators.items()},
            Watch(self._namespace, self._limit, bindings, values, saved.owners, known),
            Watch(self._namespace, self._limit, {}, caches, {}, {}),
        )

    def _objects(self) -> list[Any]:
        expected = self._expected
        watched = (*expected.bindings.values(), *expected.values.objects())
        return [*self._saved.objects(), *watched, *expected.caches.objects()]

    def _overhead(self) -> int:
        expected = self._expected
        watched = len(expected.values.states) + len(expected.caches.states)
        return _BYTES_PER_STATE * (len(self._saved.states) + watched)

    def _measure(self) -> None:
        self.size = Footprint(self._objects(), self._namespace).total + self._overhead()

    def conflicts(self) -> list[str]:
        """Name the variables whose later changes a swap would overwrite."""
        expected = self._expected
        names = {n for n, value in expected.bindings.items() if not same(value, self._value(n))}
        with quietly():
            return sorted(names | expected.values.conflicts())

    def swap(self) -> None:
        """Undo the turn, or redo it if it is undone. What this overwrites is kept for next time."""
        with quietly():
            wanted = self._restorable_part()
            trading = [
                s for s in wanted.states.values() if isinstance(s, ArrayState) and s.can_trade()
            ]
            present = self._present(wanted, trading)
            with uninterrupted():
                previous = self._saved, self._expected, self.size
                try:
                    self._apply(wanted, trading)
                    # What was just put in place needs no second copy to be watched.
                    known = {k: s for k, s in wanted.states.items() if isinstance(s, Detached)}
                    known = known if len(known) == len(wanted.states) == 1 else {}
                    self._saved, self._expected = present, self._watch(present, known)
                    self._measure()
                except BaseException:
                    self._saved, self._expected, self.size = previous
                    self._apply(present, trading)
                    raise

    def _restorable_part(self) -> _Side:
        saved, expected = self._saved, self._expected
        # Caches are emptied only if nothing has been put into them since.
        stale = saved.cached if Differences(expected.caches) else ()
        return replace(
            saved,
            states={k: s for k, s in saved.states.items() if k not in stale and s.restorable()},
            # Once other code has drawn from a shared generator, rewinding would repeat its numbers.
            generators={
                name: state
                for name, state in saved.generators.items()
                if expected.generators[name].unchanged()
            },
        )

    def _present(self, wanted: _Side, trading: list[ArrayState]) -> _Side:
        def now(key: int, state: State) -> State:
            watched = self._expected.values.states.get(key)
            if isinstance(watched, Detached) and watched.unchanged():
                return watched
            return state if state in trading else state.again()

        return replace(
            wanted,
            bindings={name: self._value(name) for name in wanted.bindings},
            states={key: now(key, state) for key, state in wanted.states.items()},
            generators={name: state.again() for name, state in wanted.generators.items()},
        )

    def _apply(self, side: _Side, trading: list[ArrayState]) -> None:
        for array in trading:
            array.trade()
        # A row can be in several states, of which the earliest must win.
        states = [state for state in reversed(side.states.values()) if state not in trading]
        # A native object may be rebuilt from copies of what it holds.
        states.sort(key=lambda state: isinstance(state, NativeState))
        for state in (*states, *side.generators.values()):
            state.restore()
        for name, value in side.bindings.items():
            scope, variable = self._place(name)
            if value is ABSENT:
                scope.pop(variable, None)
            else:
                scope[variable] = value
        stuck = [s for s in states if isinstance(s, NativeState) and s.needs_replacing()]
        if stuck:
            holders = [*self._scopes.values(), *(h for state in stuck for h in state.holders)]
            rewriting.replace_everywhere([(s.target, s.recipe.build(None)) for s in stuck], holders)


def retained_bytes(checkpoints: Iterable[VariableCheckpoint], namespace: Mapping[str, Any]) -> int:
    """Estimate the memory that only these checkpoints keep alive."""
    checkpoints = list(checkpoints)
    with quietly():
        footprint = Footprint((item for c in checkpoints for item in c._objects()), namespace)
        if footprint.total:
            scopes = {id(s): s for c in checkpoints for s in c._scopes.values()}
            for scope in (scopes | {id(namespace): namespace}).values():
                footprint.discount(v for name, v in list(scope.items()) if name != "__builtins__")
    return footprint.total + sum(checkpoint._overhead() for checkpoint in checkpoints)
