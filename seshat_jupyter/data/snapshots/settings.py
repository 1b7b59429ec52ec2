"""The global settings of Python and of common libraries, compared and restored one by one."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seshat_jupyter.data.snapshots.change import ABSENT
from seshat_jupyter.data.snapshots.state import Detached
from seshat_jupyter.system.attempts import attempt

# Plotting for the first time picks these, and matplotlib cannot go back on that.
_BACKEND = ("backend", "backend_fallback", "interactive")


@dataclass(frozen=True)
class Group:
    """`read` and `write` get the module, and are not called until something else has loaded it."""

    name: str
    module: str
    read: Callable[[Any], Mapping[str, Any]]
    write: Callable[[Any, str, Any], object]
    removable: bool = False

    def values(self) -> dict[str, Any] | None:
        module = sys.modules.get(self.module)
        return attempt(lambda: dict(self.read(module)), None) if module else None


def _flat(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        if type(value) is dict:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _rc(matplotlib: Any) -> dict[str, Any]:
    stored = dict.items(matplotlib.rcParams)
    return {k: list(v) if type(v) is list else v for k, v in stored if k not in _BACKEND}


def _set_variable(_: Any, name: str, value: Any) -> None:
    if value is ABSENT:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
    # polars keeps its options here, and newer versions read them only when told to.
    if name.startswith("POLARS_"):
        attempt(lambda: sys.modules["polars"].Config.reload_env_vars(), None)


def _set_path(_: Any, name: str, value: Any) -> None:
    sys.path[:] = value


def _levels(_: Any) -> dict[str, int]:
    loggers = [logging.root, *list(logging.root.manager.loggerDict.values())]
    return {log.name: log.level for log in loggers if isinstance(log, logging.Logger) and log.level}


GROUPS = (
    Group("os.environ", "os", lambda _: os.environ, _set_variable, removable=True),
    Group("the working directory", "os", lambda _: {"": Path.cwd()}, lambda _, k, v: os.chdir(v)),
    Group("sys.path", "sys", lambda _: {"": sys.path[:]}, _set_path),
    Group(
        "logging levels",
        "logging",
        _levels,
        lambda _, k, v: logging.getLogger(k).setLevel(0 if v is ABSENT else v),
        removable=True,
    ),
    Group(
        "pandas options",
        "pandas",
        lambda pd: dict(_flat(pd._config.config._global_config)),
        lambda pd, k, v: pd.set_option(k, v),
    ),
    Group("matplotlib rcParams", "matplotlib", _rc, lambda m, k, v: m.rcParams._set(k, v)),
    Group(
        "numpy print options",
        "numpy",
        lambda np: np.get_printoptions(),
        # Each call resets the formatter unless it is given again.
        lambda np, k, v: np.set_printoptions(
            **{"formatter": np.get_printoptions()["formatter"], k: v}
        ),
    ),
    Group(
        "numpy error handling",
        "numpy",
        lambda np: np.geterr(),
        lambda np, k, v: np.seterr(**{k: v}),
    ),
    Group(
        "scikit-learn settings",
        "sklearn",
        lambda sklearn: sklearn.get_config(),
        lambda sklearn, k, v: sklearn.set_config(**{k: v}),
    ),
)

Values = dict[Group, dict[str, Any]]


def read_settings() -> Values:
    return {group: values for group in GROUPS if (values := group.values()) is not None}


def _equal(first: Any, second: Any) -> bool:
    return first is second or attempt(lambda: bool(first == second), False)


class SettingState(Detached):
    def __init__(self, group: Group, name: str, saved: Any) -> None:
        self.group, self.name, self.saved = group, name, saved

    @property
    def key(self) -> int:
        """The same for every state of this setting, and no object's id."""
        return -1 - abs(hash((self.group.name, self.name)))

    def again(self) -> "SettingState":
        return SettingState(
            self.group, self.name, (self.group.values() or {}).get(self.name, ABSENT)
        )

    def unchanged(self) -> bool:
        return _equal(self.saved, self.again().saved)

    def restore(self) -> None:
        with suppress(FileNotFoundError):  # The folder has been deleted since.
            self.group.write(sys.modules[self.group.module], self.name, self.saved)


def changed_settings(before: Values, now: Values) -> Iterator[SettingState]:
    """Give the earlier state of each setting that differs."""
    for group in (group for group in before if group in now):
        old, new = before[group], now[group]
        if _equal(old, new):
            continue
        for name in old | new if group.removable else (name for name in old if name in new):
            if not _equal(old.get(name, ABSENT), new.get(name, ABSENT)):
                yield SettingState(group, name, old.get(name, ABSENT))


def accept(start: Values, before: Values, after: Values) -> None:
    """Count what changed from `before` to `after` as having been so from the `start`."""
    for group, values in after.items():
        known = start.setdefault(group, dict(values))
        known.update(
            {name: values[name] for name in values.keys() - before.get(group, known).keys()}
        )
    for state in changed_settings(before, after):
        start[state.group].pop(state.name, None)
        if state.name in after[state.group]:
            start[state.group][state.name] = after[state.group][state.name]
