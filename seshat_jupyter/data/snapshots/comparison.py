"""Finding out, after a step, which objects changed and which variables that concerns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import CellType, ModuleType

from seshat_jupyter.data.snapshots import catalog, opaque, settings
from seshat_jupyter.data.snapshots.batches import Batch
from seshat_jupyter.data.snapshots.capture import Capture, bindings, visible
from seshat_jupyter.data.snapshots.change import ABSENT, UNKNOWN, VariableChange
from seshat_jupyter.data.snapshots.differences import Differences, has_changed, reach
from seshat_jupyter.data.snapshots.identity import has_native_part, ids, same
from seshat_jupyter.data.snapshots.instances import InstanceState
from seshat_jupyter.data.snapshots.libraries import NativeState
from seshat_jupyter.data.snapshots.old_values import OldValues
from seshat_jupyter.data.snapshots.pandas_states import FrameState
from seshat_jupyter.data.snapshots.state import Sealed, State
from seshat_jupyter.data.snapshots.walk import CROWDED
from seshat_jupyter.data.static import builtin_base, is_a, stored_length
from seshat_jupyter.system.attempts import attempt

# Looking for other holders of a changed object only improves the report, so it is kept short.
_MOST_HOLDERS = 20_000
_LONGEST_HOLDER = 10_000
# Data of this size does not change as a side effect of reading, and is not kept just in case.
_BULKY = 100_000


class Comparison:
    """The difference between a capture and the present.

    Attributes:
        rebound: The earlier values of the names that now mean something else.
        owners: For each object to restore, the variables that it belongs to.
        cached: The objects in which, by all signs, only a cache was filled.
        lost: For each object that cannot be restored, its variables and the reason.
        moved: A file was read or written, or the like, which undo leaves alone.
    """

    def __init__(self, before: Capture, hidden: Mapping[str, object]) -> None:
        self.before = before
        self._find_rebound(hidden)
        self.generators = {n: state for n, state in before.generators.items() if has_changed(state)}
        self.settings = list(settings.changed_settings(before.settings, settings.read_settings()))
        self.found = found = Differences(before)
        self.states = found.states
        self._names: dict[int, list[str]] = defaultdict(list)
        for name, value in before.variables.items():
            self._names[id(value)].append(name)
        if found:
            self._add_holders()
            found.trace(self._names, before.usage.assigned)
        live = {k for k in found.changed if getattr(self.states[k], "reason", "") in opaque.LIVE}
        self.moved = bool(live)
        self.owners = self._find_owners(live)
        self.cached = {k for k in found.changed - self.owners.keys() if self._is_saved(k)}
        self.lost = {key: (self._holding_names(key), why) for key, why in self._losses(live)}

    def _find_rebound(self, hidden: Mapping[str, object]) -> None:
        before = self.before
        now = bindings(before.namespace)
        self.variables = visible(now, hidden)
        for label in before.scopes:
            for name, value in before.module_variables(label).items():
                # An import adds a module to its package.
                if name in before.variables or not is_a(value, ModuleType):
                    now[name] = self.variables[name] = value
        self.rebound = {
            name: before.bindings.get(name, ABSENT)
            for name in self.variables | before.variables
            if not same(before.bindings.get(name, ABSENT), now.get(name, ABSENT))
        }

    def _add_holders(self) -> None:
        """Look into the variables that the code did not name, as they may hold what changed."""
        pending = list(self.before.variables.values())
        for value in pending:
            if id(value) in self.states or value is self.before.namespace:
                continue
            if builtin_base(value) and stored_length(value) > _LONGEST_HOLDER:
                continue
            if state := catalog.glance(value, deep=False):
                self.states[id(value)] = state
                pending += state.children[: max(0, _MOST_HOLDERS - len(pending))]

    def _is_saved(self, key: int) -> bool:
        """A holder that was only glanced at afterwards has no earlier state."""
        return key in self.found.origins and not isinstance(self.states[key], Sealed)

    def _find_owners(self, live: set[int]) -> dict[int, set[str]]:
        found = self.found
        altered = found.altered
        if live:
            sources = (altered & found.changed) - live
            found.altered = altered = altered & reach(sources, found.holders.__getitem__)
        owners: dict[int, set[str]] = defaultdict(set)
        for key in altered & self._names.keys():
            for inner in found.within([key]):
                owners[inner].update(self._names[key])
        # What no variable holds, such as the class of an instance, goes by the way to it.
        self._unnamed = {found.origins[k] for k in altered - owners.keys() if k in found.origins}
        for key in found.within(altered) - owners.keys():
            owners[key].update([found.origins[key]] if key in found.origins else ())
        kept = {key: owners[key] for key in found.changed & owners.keys()}
        done: set[int] = set()
        for key in filter(self._is_saved, list(owners)):
            state = self.states[key]
            if state.whole and key in altered and key not in done:
                done |= (along := reach([key], self._inside))
            elif key in found.changed or not found.touched.isdisjoint(map(id, state.parts)):
                # A frame goes back as a whole, whichever of its arrays changed.
                along = reach([key], self._parts)
            else:
                continue
            for part in along:
                kept[part] = kept.get(part, set()) | owners[key]
        return {key: names for key, names in kept.items() if self._is_saved(key)}

    def _parts(self, key: int) -> list[int]:
        return [part for part in map(id, self.states[key].parts) if part in self.states]

    def _inside(self, key: int) -> Iterator[int]:
        """Give what goes back along with a library's object, as its caches may come to differ."""
        for child in self.states.keys() & set(ids(self.states[key].children)):
            state = self.states[child]
            is_data = isinstance(state, FrameState) or catalog.cost(state.target) > _BULKY
            is_apart = is_data or child in self._names or type(state) is InstanceState
            if child in self.found.touched or (self._is_saved(child) and not is_apart):
                yield child

    def _holding_names(self, key: int) -> list[str]:
        holders = reach([key], self.found.holders.__getitem__)
        names = sorted(name for holder in holders for name in self._names.get(holder, ()))
        return names or [self.found.origins[key]]

    def _losses(self, live: set[int]) -> Iterator[tuple[int, str]]:
        before, found = self.before, self.found
        for key in found.changed - live:
            state = self.states[key]
            if isinstance(state, Sealed):
                if key in found.altered:
                    yield key, state.reason
            elif key in self.owners and not self._can_restore(key, state):
                is_native = isinstance(state, NativeState)
                yield key, opaque.describe(type(state.target)) if is_native else "resized in place"
        # What can be neither saved nor compared may have changed.
        for key in before.exposed:
            state = self.states[key]
            if key in before.crowded:
                yield key, CROWDED
            elif isinstance(state, Sealed) and state.reading is None:
                is_read = state.reason == opaque.MAPPED and not before.usage.stores
                if not is_read and state.reason not in opaque.LIVE:
                    yield key, state.reason

    def _can_restore(self, key: int, state: State) -> bool:
        if not state.restorable():
            return False
        if not isinstance(state, NativeState) or not attempt(state.needs_replacing, True):
            return True
        holders = [self.states[holder] for holder in self.found.holders[key]]
        state.holders = [holder.target for holder in holders]
        return all(map(_can_be_rewired, holders))

    def changes(self) -> Iterator[VariableChange]:
        before, mentioned = self.before.variables, self.before.usage.names
        old_value = OldValues(self.found)
        names: dict[int, list[str]] = defaultdict(list)
        for name, value in self.variables.items():
            if catalog.has_identity(value):
                names[id(value)].append(name)
        for name in self.rebound:
            old = old_value(before[name]) if name in before else UNKNOWN
            if name not in self.variables:
                yield VariableChange(name, "deleted", old, UNKNOWN)
                continue
            new = self.variables[name]
            aliases = tuple(n for n in names.get(id(new), ()) if n != name and "." not in n)
            yield VariableChange(
                name, "replaced" if name in before else "created", old, new, aliases
            )
        for key, group in names.items():
            kept = [name for name in group if name not in self.rebound]
            if kept and (key in self.found.altered or not self._unnamed.isdisjoint(kept)):
                # The diff leaves out a name that the step imports, so its home speaks for it.
                homes = [name for name in kept if "." in name and name not in mentioned]
                name = next((name for name in kept if name in mentioned), (homes or kept)[0])
                new, aliases = self.variables[name], tuple(n for n in group if n != name)
                old = old_value(new) if key in self.found.altered else UNKNOWN
                yield VariableChange(name, "changed", old, new, aliases)


def _can_be_rewired(holder: State) -> bool:
    if is_a(holder.target, tuple, set, frozenset):
        return False
    return is_a(holder.target, dict, list, CellType) or not (
        has_native_part(type(holder.target)) or isinstance(holder, Batch | FrameState)
    )
