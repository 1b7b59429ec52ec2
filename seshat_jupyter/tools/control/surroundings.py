"""What a model is told as a conversation starts: the date, the folder, its files and libraries."""

import contextlib
import json
import os
import re
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from seshat_jupyter.core.text import listed, size_text
from seshat_jupyter.policy.places import Restrained, may_hold_secrets
from seshat_jupyter.policy.tool_rules import names_tool, restrains_every_tool
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.prompt.lasting_context import last_told
from seshat_jupyter.runtime.tool_context import TurnContext

TAG = "surroundings"

_MOST_READ = 2_000
_MOST_NAMED = 30
_RANKS = {"folders": 0, "other": 2}
_DATA = re.compile(r"(?is).*\.(csv|tsv|parquet|feather|xlsx?|jsonl?|db|sqlite|duckdb|ipynb|py|sql)")
_INSTALLED = re.compile(
    r"(?i)(pandas|polars|numpy|scipy|pyarrow|duckdb|matplotlib|seaborn|plotly|altair|statsmodels"
    r"|scikit_learn|xgboost|lightgbm|torch|tensorflow|jax|pyspark|dask|geopandas|xarray|sympy"
    r"|sqlalchemy|openpyxl)-(\d[\w.+!]*?)(?:-py[\d.]+)?\.(?:dist|egg)-info"
)


def surroundings(context: TurnContext) -> dict[str, str]:
    """It is told again only on another day, in another folder, or after compaction."""
    # A small model takes a file's name for an order to read it.
    if not context.model or context.model.small:
        return {}
    head = f"Today is {time.strftime('%A %Y-%m-%d')}. {_folder(context)}"
    head = context.redact(_inert(head))
    if f"\n{head}\n" in last_told(turn_of(context).session.conversation.messages, TAG):
        return {}
    return {TAG: "\n".join(filter(None, [head, _inert(_files(context)), _libraries()]))}


def _inert(text: str) -> str:
    """A name must not be able to end the block and go on as the person."""
    return text.replace("<", "\\u003c")


def _quoted(name: object) -> str:
    return json.dumps(str(name), ensure_ascii=False)


def _folder(context: TurnContext) -> str:
    said = f"The workspace is {_quoted(context.workspace)}."
    with contextlib.suppress(OSError):
        if (here := Path.cwd()) != context.workspace:
            where = "another folder" if context.hides_values else _quoted(here)
            said += f" Code runs in {where}."
    return said


def _files(context: TurnContext) -> str:
    if (entries := _entries(context)) is None:
        return ""
    if context.hides_values:  # Code may have named them after the data.
        kinds = Counter(map(_kind, entries))
        names = [f"{number:,} {kind}" for kind, number in kinds.most_common()]
    else:
        entries.sort(key=lambda entry: (_RANKS.get(_kind(entry), 1), entry.name))
        names = [*map(_described, entries[:_MOST_NAMED]), *(e.name for e in entries[_MOST_NAMED:])]
    more = ", or more" * (len(entries) >= _MOST_READ)
    return f"At the moment it holds: {listed(names, _MOST_NAMED) or 'nothing'}{more}."


def _entries(context: TurnContext) -> list[os.DirEntry[str]] | None:
    """Only what the model could have listed and read without asking."""
    tools = [tool for name in ("list_directory", "read_file") if (tool := context.find_tool(name))]
    rules = [
        rule
        for rule in (*context.settings.deny, *context.settings.ask)
        if restrains_every_tool(rule, writing=False) or any(names_tool(rule, t) for t in tools)
        if rule.kind in (None, "path")
    ]
    if not context.can_use("list_directory") or not all(rule.pattern for rule in rules):
        return None
    barred = [Restrained(rule.pattern or "", context.workspace) for rule in rules]
    try:
        with os.scandir(context.workspace) as listing:
            shown = (
                entry
                for entry in listing
                if not (entry.name.startswith((".", "__pycache__")) or may_hold_secrets(entry.name))
                if not any(each.covers(Path(entry.path)) for each in barred)
            )
            return list(islice(shown, _MOST_READ))
    except OSError:
        return None


def _kind(entry: os.DirEntry[str]) -> str:
    if entry.is_dir(follow_symlinks=False):
        return "folders"
    return f".{known[1].lower()}" if (known := _DATA.fullmatch(entry.name)) else "other"


def _described(entry: os.DirEntry[str]) -> str:
    with contextlib.suppress(OSError):
        if entry.is_dir():
            return _quoted(f"{entry.name}/")
        return f"{_quoted(entry.name)} ({size_text(entry.stat().st_size)})"
    return _quoted(entry.name)


def _libraries() -> str:
    """Versions are read from the names of folders, since an import would take seconds."""
    versions: dict[str, str] = {}
    for folder in filter(None, sys.path):
        with contextlib.suppress(OSError, TypeError):
            for found in filter(None, map(_INSTALLED.fullmatch, os.listdir(folder))):  # noqa: PTH208
                versions.setdefault(found[1].lower().replace("_", "-"), found[2])
    for name in versions:  # An upgrade does not reach a library that is already loaded.
        loaded = getattr(sys.modules.get(name.replace("scikit-learn", "sklearn")), "__dict__", {})
        versions[name] = str(loaded.get("__version__", versions[name]))
    python = ".".join(map(str, sys.version_info[:3]))
    names = ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))
    return f"Python {python} on {sys.platform}" + (
        f", with {names}, among others." if names else "."
    )
