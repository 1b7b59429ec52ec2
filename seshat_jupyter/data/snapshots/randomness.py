"""Saving random generators: the person's own, and those that modules share."""

import sys
from typing import Any

from seshat_jupyter.data.snapshots.arrays import is_array
from seshat_jupyter.data.snapshots.containers import extras
from seshat_jupyter.data.snapshots.state import State
from seshat_jupyter.data.static import is_a


def _comparable(state: Any) -> Any:
    if type(state) is dict:
        return {name: _comparable(item) for name, item in state.items()}
    return state.tobytes() if is_array(state) else state


class RandomState(State):
    """A `random.Random`, numpy's `RandomState` or `BitGenerator`, or torch's `Generator`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = self._read()
        self.children = extras(target) if self._is_python() and not is_shared(target) else []
        # Spawning a generator counts up in its seed.
        self.children = [*self.children, *filter(None, [getattr(target, "_seed_seq", None)])]

    def _is_python(self) -> bool:
        return "random" in sys.modules and is_a(self.target, sys.modules["random"].Random)

    def _is_torch(self) -> bool:
        return "torch" in sys.modules and is_a(self.target, sys.modules["torch"].Generator)

    def _read(self) -> Any:
        if self._is_torch():
            return self.target.get_state().tolist()
        if self._is_python():
            return sys.modules["random"].Random.getstate(self.target)
        legacy = sys.modules["numpy.random"].RandomState
        if is_a(self.target, legacy):
            return legacy.get_state(self.target, legacy=False)
        return self.target.state

    def unchanged(self) -> bool:
        return bool(_comparable(self.saved) == _comparable(self._read()))

    def restore(self) -> None:
        if self._is_torch():
            self.target.set_state(sys.modules["torch"].ByteTensor(self.saved))
        elif self._is_python():
            sys.modules["random"].Random.setstate(self.target, self.saved)
        elif is_a(self.target, legacy := sys.modules["numpy.random"].RandomState):
            legacy.set_state(self.target, self.saved)
        else:
            self.target.state = self.saved


class GeneratorState(State):
    """numpy's `Generator` keeps all its state in a `BitGenerator`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.children = [sys.modules["numpy.random"].Generator.bit_generator.__get__(target)]


def shared_generators() -> dict[str, Any]:
    homes = {"random": "_inst", "numpy.random.mtrand": "_rand", "torch": "default_generator"}
    found = {module: getattr(sys.modules.get(module), name, None) for module, name in homes.items()}
    return {module: generator for module, generator in found.items() if generator is not None}


def is_shared(value: object) -> bool:
    return any(value is generator for generator in shared_generators().values())
