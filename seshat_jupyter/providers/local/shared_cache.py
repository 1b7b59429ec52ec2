"""What Hugging Face's own tools keep on this computer. It is read, and never written."""

import os
from collections.abc import Sequence
from pathlib import Path


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").upper() in ("1", "ON", "YES", "TRUE")


def _path(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(os.environ.get(variable) or default)))  # noqa: PTH111


def _home() -> Path:
    return _path("HF_HOME", _path("XDG_CACHE_HOME", Path("~/.cache")) / "huggingface")


def token() -> str:
    """Return HF_TOKEN, or else the token that `hf auth login` saved."""
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return ""
    try:
        saved = _path("HF_TOKEN_PATH", _home() / "token")
        return (os.environ.get("HF_TOKEN") or saved.read_text()).strip().strip("\"'")
    except (OSError, ValueError):
        return ""


def cached_files(repository: str, names: Sequence[str]) -> dict[str, Path]:
    """Return these files of the main branch, or nothing unless all are there."""
    folder = _path("HF_HUB_CACHE", _home() / "hub") / f"models--{repository.replace('/', '--')}"
    try:
        snapshot = folder.absolute() / "snapshots" / (folder / "refs/main").read_text().strip()
        files = {name: snapshot / name for name in names}
        return files if all(path.is_file() for path in files.values()) else {}
    except (OSError, ValueError):
        return {}
