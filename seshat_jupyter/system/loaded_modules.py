"""What source the person's own modules were loaded from. It is cheap enough for every cell."""

import contextlib
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

# Two writes this close together may leave a file with the same size and times.
_SETTLED_NS = 2 * 10**9
_STANDARD = os.path.dirname(os.__file__) + os.sep  # noqa: PTH120


@dataclass(eq=False)
class Loaded:
    """One module.

    Attributes:
        source: Has one item, which is None if the file had changed before it was first seen. It
            is a list so that undo can restore it together with the module's variables.
    """

    name: str
    module: ModuleType
    path: Path
    spec: object
    source: list[bytes | None] = field(default_factory=list)
    _read: tuple[object, bytes | None] = (None, None)

    def on_disk(self) -> bytes | None:
        try:
            found = self.path.stat()
            stamp = (found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)
            if stamp != self._read[0]:
                is_settled = time.time_ns() - max(stamp[:2]) > _SETTLED_NS
                self._read = (stamp if is_settled else None, self.path.read_bytes())
        except OSError:
            return None
        return self._read[1]

    @property
    def is_stale(self) -> bool:
        return self.on_disk() not in (None, self.source[0])


_own: dict[str, Loaded] = {}
_seen: set[str] = set()


def own_modules() -> dict[str, Loaded]:
    """Return them in the order of loading, having noted those that are new."""
    modules = sys.modules
    for name, known in list(_own.items()):
        # The person may have imported it afresh, or reloaded it, which makes a new spec.
        if (
            modules.get(name) is not known.module
            or vars(known.module).get("__spec__") is not known.spec
        ):
            _own.pop(name, None)
            _seen.discard(name)
    if len(_seen) != len(modules):
        present = modules.copy()
        for name, module in present.items():
            if name not in _seen and (made := _note(name, module)):
                _own[name] = made
        _seen.clear()
        _seen.update(present)
    return _own


def put_back(loaded: Loaded) -> None:
    """Have a module that was taken out of `sys.modules` known as it was."""
    if sys.modules.setdefault(loaded.name, loaded.module) is loaded.module:
        _own[loaded.name] = loaded
        _seen.add(loaded.name)


def _note(name: str, module: object) -> Loaded | None:
    # Reading an attribute of any other kind of module may load it.
    if type(module) is not ModuleType or name.startswith(("__", "seshat_jupyter")):
        return None
    stored = vars(module)
    file = stored.get("__file__")
    if type(file) is not str or not file.endswith(".py") or stored.get("__name__") != name:
        return None
    if file.startswith(_STANDARD) or "-packages" + os.sep in file:
        return None
    loaded = Loaded(name, module, Path(file).absolute(), stored.get("__spec__"))
    loaded.source.append(
        None if _outdates(loaded.path, stored.get("__cached__")) else loaded.on_disk()
    )
    return loaded


def _outdates(path: Path, cached: str | None) -> bool:
    """Bytecode records the time and the size of the source that it was made from."""
    if cached and not sys.dont_write_bytecode:
        with contextlib.suppress(OSError), open(cached, "rb") as file:  # noqa: PTH123
            header, found = file.read(16), path.stat()
            flags, *recorded = (int.from_bytes(header[at : at + 4], "little") for at in (4, 8, 12))
            return not flags and recorded != [int(found.st_mtime) % 2**32, found.st_size % 2**32]
    return False
