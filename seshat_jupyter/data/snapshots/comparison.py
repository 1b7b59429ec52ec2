"""Finding out, after a step, which objects changed and which variables that concerns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from seshat_jupyter.data.snapshots import catalog, opaque
from seshat_jupyter.data.snapshots.arrays import ArrayState, plain, same_arrays
from seshat_jupyter.data.snapshots.capture import CROWDED, Capture, bindings, visible
from seshat_jupyter.data.snapshots.change import ABSENT, UNKNOWN, VariableChange
from seshat_jupyter.data.snapshots.identity import same
from seshat_jupyter.data.snapshots.randomness import shared_generators
from seshat_jupyter.data.snapshots.state import Sealed, State
from seshat_jupyter.data.static import builtin_base, is_a, stored_length
from seshat_jupyter.system.attempts import attempt

# Looking for other holders of a changed object only improves the report, so it is kept short.
_MOST_HOLDERS = 20_000
_LONGEST_HOLDER = 10_000
_DEEPEST_OLD_VALUE = 30


def has_changed(state: State) -> bool:
    try:
        return not state.unchanged()
    except Exception:
        return True


class Comparison:
    """The difference between a capture and the present.

    Attributes:
        rebound: The earlier values of the names that now mean something else.
        changed: The objects that differ at their own level.
        owners: For each object to restore, the variables that it belongs to.
    """

    def __init__(self, before: Capture, hidden: Mapping[str, object]) -> None:
        self.before = before
        now = bindings(before.namespace)
        self.variables = visible(now, hidden)
        self.rebound = {
            name: before.bindings.get(name, ABSENT)
            for name in self.variables | before.variables
            if not same(before.bindings.get(name, ABSENT), now.get(name, ABSENT))
        }
        self.states = dict(before.states)
        self.changed = {key for key, state in self.states.items() if has_changed(state)}
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._names: dict[int, list[str]] = defaultdict(list)
        self._olds: dict[int, Any] = {}
        self._depth = 0
        if self.changed:
            self._find_holders()
        self.touched = self._with_holders(self.changed)
        self.owners = self._find_owners()
        self.generators = {n: state for n, state in before.generators.items() if has_changed(state)}

    def _find_holders(self) -> None:
        """Link each object to those that hold it, also in variables that the code did not name."""
        for name, value in self.before.variables.items():
            self._names[id(value)].append(name)
        pending = list(self.before.variables.values())
        for value in pending:
            if id(value) in self.states or value is self.before.namespace:
                continue
            if builtin_base(value) and stored_length(value) > _LONGEST_HOLDER:
                continue
            if state := catalog.glance(value, deep=False):
                self.states[id(value)] = state
                pending += state.children[: max(0, _MOST_HOLDERS - len(pending))]
        for key, state in self.states.items():
            for child in state.children:
                self._holders[id(child)].append(key)

    def _with_holders(self, keys: Iterable[int]) -> set[int]:
        found = set(keys)
        pending = list(found)
        for key in pending:
            for holder in self._holders.get(key, ()):
                if holder not in found and not self._is_spared(holder, key):
                    found.add(holder)
                    pending.append(holder)
        return found

    def _is_spared(self, holder: int, key: int) -> bool:
        """Tell whether `holder` is a view of a part of an array that did not change."""
        view, whole = self.states[holder], self.states[key]
        if not (isinstance(view, ArrayState) and isinstance(whole, ArrayState)):
            return False
        if view.owner is not whole.target or whole.saved is None or key not in self.changed:
            return False
        if view.nbytes > whole.nbytes or not whole.restorable():
            return False
        return attempt(lambda: same_arrays(view.within(whole.saved), plain(view.target)), False)

    def _find_owners(self) -> dict[int, set[str]]:
        owners: dict[int, set[str]] = defaultdict(set)
        for key in self.touched & self._names.keys():
            for inner in self._within(key):
                owners[inner].update(self._names[key])
        for key in self.changed - owners.keys():
            owners[key].add(self.before.origins[key])
        # A frame goes back as a whole, whichever of its arrays changed.
        kept = {key: owners[key] for key in self.changed}
        for key in self.touched & self.before.states.keys():
            parts = map(id, self.states[key].parts)
            if key in self.changed or not self.touched.isdisjoint(parts):
                for part in self._within(key, parts_only=True):
                    kept.setdefault(part, set()).update(owners[key] or {self.before.origins[key]})
        return {key: names for key, names in kept.items() if key in self.before.states}

    def _within(self, root: int, parts_only: bool = False) -> set[int]:
        found, pending = {root}, [root]
        allowed = self.states if parts_only else self.touched
        for key in pending:
            state = self.states[key]
            for child in map(id, state.parts if parts_only else state.children):
                if child in allowed and child not in found:
                    found.add(child)
                    pending.append(child)
        return found

    def _old(self, value: Any) -> Any:
        key = id(value)
        if key not in self.touched:
            return value
        if key not in self._olds and self._depth < _DEEPEST_OLD_VALUE:
            self._olds[key] = UNKNOWN  # What a cycle finds when it comes back here.
            self._depth += 1
            state = self.states[key]
            if key not in self.before.states and catalog.cost(value):
                state = catalog.save(value) or state
            self._olds[key] = attempt(lambda: state.old(self._old_or_live), UNKNOWN)
            self._depth -= 1
        return self._olds.get(key, UNKNOWN)

    def _old_or_live(self, value: Any) -> Any:
        old = self._old(value)
        if old is UNKNOWN and id(value) in self.changed and not self.states[id(value)].restorable():
            raise LookupError("A part of the value was not saved.")
        return value if old is UNKNOWN else old

    def changes(self) -> Iterator[VariableChange]:
        before, mentioned = self.before.variables, self.before.usage.names
        names: dict[int, list[str]] = defaultdict(list)
        for name, value in self.variables.items():
            if catalog.has_identity(value):
                names[id(value)].append(name)
        for name in self.rebound:
            old = self._old(before[name]) if name in before else UNKNOWN
            if name not in self.variables:
                yield VariableChange(name, "deleted", old, UNKNOWN)
                continue
            new = self.variables[name]
            aliases = tuple(other for other in names.get(id(new), ()) if other != name)
            yield VariableChange(
                name, "replaced" if name in before else "created", old, new, aliases
            )
        for key, group in names.items():
            kept = [name for name in group if name not in self.rebound]
            if kept and key in self.touched:
                name = next((name for name in kept if name in mentioned), kept[0])
                new, aliases = self.variables[name], tuple(n for n in group if n != name)
                yield VariableChange(name, "changed", self._old(new), new, aliases)

    def losses(self) -> Iterator[tuple[int, str, str]]:
        """Give the id, variable and description of what may have changed and was not saved."""
        before = self.before
        only_read = {
            opaque.CONNECTION: True,  # What is done through one is seen as it happens.
            opaque.MAPPED: not (before.usage.stores or before.usage.everything),
        }
        named = set()
        for key, state in before.states.items():
            reason = None
            if isinstance(state, Sealed):
                is_blind = key in before.exposed and state.reading is None
                if key in self.changed or (is_blind and not only_read.get(state.reason)):
                    reason = state.reason
            elif key in self.changed and not state.restorable():
                reason = "resized in place"
            if key in before.crowded and key in before.exposed:
                reason = CROWDED
            name = before.origins[key]
            # The iterators inside a generator are not news.
            if reason and not (reason in (opaque.GENERATOR, opaque.ITERATOR) and name in named):
                named.add(name)
                yield key, name, reason
        for name in sorted(before.usage.configured):
            if is_a(before.namespace.get(name), ModuleType):
                yield id(before.namespace[name]), name, "a module's settings"

    def seeded_new_generator(self) -> bool:
        """numpy loads its generator on first use, so there may be no earlier state to compare."""
        is_new = shared_generators().keys() - self.before.generators.keys()
        return bool(is_new and self.before.usage.words & {"random", "seed"})
