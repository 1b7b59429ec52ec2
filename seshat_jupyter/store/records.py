"""Small versioned JSON files in the user's home, which only that user can read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.system.atomic_write import write_atomically

VERSION = 1


def read_records(name: str) -> dict[str, Any]:
    path = seshat_home() / f"{name}.json"
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] == VERSION:
            return dict(stored["records"])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError):
        raise ConfigError(f"{path} is damaged or unreadable. Repair or delete it.") from None
    raise ConfigError(f"{path} was written by a newer seshat-jupyter. Please upgrade.")


def write_record(name: str, key: str, value: object) -> None:
    """Set one record, or remove it with None."""
    with changing_records(name) as records:
        records[key] = value


@contextmanager
def changing_records(name: str) -> Iterator[dict[str, Any]]:
    """Lend the records to be changed in place, while other processes wait."""
    from filelock import FileLock

    path = seshat_home() / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        yield (records := read_records(name))
        kept = {key: value for key, value in records.items() if value is not None}
        stored = {"version": VERSION, "records": kept}
        write_atomically(path, json.dumps(stored, indent=2).encode())
