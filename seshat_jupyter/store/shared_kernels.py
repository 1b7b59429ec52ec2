"""The kernels that their person has shared: one private file each, which says how to reach it."""

import contextlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.system.atomic_write import write_atomically

VERSION = 1


@dataclass(frozen=True)
class SharedKernel:
    """`address` is a socket in a private folder, or a named pipe. `started` dates its process."""

    id: str
    notebook: str | None
    folder: str
    pid: int
    started: float
    address: str
    key: str = field(repr=False)

    @property
    def name(self) -> str:
        return self.notebook or f"kernel {self.id} in {self.folder}"


def publish(kernel: SharedKernel) -> None:
    (folder := _folder()).mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    content = json.dumps({"version": VERSION, **asdict(kernel)})
    write_atomically(folder / f"{kernel.id}.json", content.encode())


def withdraw(id: str) -> None:
    with contextlib.suppress(OSError):
        (_folder() / f"{id}.json").unlink()


def shared_kernels() -> list[SharedKernel]:
    import psutil

    found = []
    for path in sorted(_folder().glob("*.json")):
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads(path.read_bytes())
            if stored.pop("version") != VERSION:
                continue
            kernel = SharedKernel(**stored)
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(kernel.pid)
                is_same = abs(process.create_time() - kernel.started) < 2
                if is_same and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(kernel)
                    continue
            withdraw(kernel.id)
    return found


def _folder() -> Path:
    return seshat_home() / "shared"
