"""Which paths hold nobody's work: caches, devices, and what tools keep for themselves."""

import os
import re
import sys
from pathlib import Path

_SCRATCH = re.compile(
    r"__pycache__|\.ipynb_checkpoints|\.virtual_documents|\.(mypy|pytest|ruff)_cache|\.DS_Store"
    r"|\.seshat-.*|\.~.*|\..*\.sw[op]|\.nfs[0-9a-f]{8,}|\.jupyter_ystore\.db.*"
    r"|joblib_memmapping_folder_.*|dask-scratch-space.*|seshat-versions-.*"
)
_SEALED = frozenset((".git", ".hg", ".svn", "node_modules"))
_ENVIRONMENT = frozenset(("pyvenv.cfg", "conda-meta"))
_CACHES_AT_HOME = (".cache", ".ipython", ".matplotlib", ".config/matplotlib", "Library/Caches")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "MPLCONFIGDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR")
_SYSTEM = ("/dev", "/proc", "/sys")

is_scratch_name = _SCRATCH.fullmatch


def is_sealed(name: str, holds: set[str]) -> bool:
    """A tool owns such a folder. It is moved or taken away whole, and never restored in part."""
    return name in _SEALED or not _ENVIRONMENT.isdisjoint(holds)


def caches(own_home: Path, workspace: Path) -> list[str]:
    """Return the folders whose changes are passed over, unless the workspace is inside one."""
    home = os.path.expanduser("~")
    named = [str(own_home), *_SYSTEM, *(f"{home}/{name}" for name in _CACHES_AT_HOME)]
    named += [f"{home}/.local/share/jupyter", f"{home}/Library/Jupyter", sys.pycache_prefix or ""]
    named += [os.environ.get(name, "") for name in _CACHE_VARIABLES]
    if settings := os.environ.get("XDG_CONFIG_HOME"):
        named.append(f"{settings}/matplotlib")
    real = {os.path.realpath(folder) for folder in named if folder}
    found = [folder for folder in real if not is_within(str(workspace), folder)]
    return sorted([*found, os.path.realpath(own_home / "versions")])


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def shelters(path: str, folders: list[str], told: set[str]) -> bool:
    """Tell whether a folder is only there for a cache, as `~/.config` is in a new home.

    What is `told` has a change of its own, and so does not count.
    """
    if not any(is_within(cache, path) and os.path.isdir(cache) for cache in folders):
        return False
    try:
        inside = [os.path.join(path, name) for name in os.listdir(path)]
    except OSError:
        return False
    return all(p in folders or p in told or shelters(p, folders, told) for p in inside)


def is_scratch(path: str, folders: list[str], workspace: str) -> bool:
    inside = is_within(path, workspace)
    parts = (path[len(workspace) :] if inside else path).split(os.sep)
    return any(is_within(path, folder) for folder in folders) or any(map(is_scratch_name, parts))
