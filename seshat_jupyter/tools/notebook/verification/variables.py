"""Compares the live variables with the fresh kernel's. Only values that differ are transferred."""

import json
import pickle
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seshat_jupyter.data.changes import compare
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import is_lazy, kind_of
from seshat_jupyter.system.attempts import attempt, quietly
from seshat_jupyter.tools.notebook.verification import probe

MAX_VALUE_BYTES = 200_000_000
MAX_TOTAL_BYTES = 1_000_000_000

_CODE = ("function", "class", "module")
_LIBRARIES = {"numpy", "pandas", "polars", "pyarrow", "scipy", "pytz", "dateutil", "zoneinfo"}
_PLAIN = probe.ATOMS | probe.SEQUENCES | probe.SETS | probe.MAPPINGS
_PARTS = {"builtins.slice", "builtins.getattr", "datetime.timezone", "copyreg._reconstructor"}


@dataclass
class Outcome:
    """`different` has each diff twice: in full, and as the model may see it."""

    same: list[str] = field(default_factory=list)
    different: dict[str, tuple[str, str]] = field(default_factory=dict)
    only_live: list[str] = field(default_factory=list)
    only_fresh: list[str] = field(default_factory=list)
    not_compared: dict[str, str] = field(default_factory=dict)
    other_versions: list[str] = field(default_factory=list)


def ask(live: Mapping[str, object], ignored: Collection[str], folder: Path) -> str:
    """Leave the live fingerprints in the folder, and return code for the fresh kernel to run."""
    with quietly():
        prints = {name: probe.fingerprint(live[name]) for name in live if name not in ignored}
    request = {"live": prints, "each": MAX_VALUE_BYTES, "total": MAX_TOTAL_BYTES}
    (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
    source = Path(probe.__file__).read_text(encoding="utf-8")
    program = f"{source}\nanswer(get_ipython(), {str(folder)!r})"
    # The notebook may have rebound any builtin's name, exec included.
    return f"__import__('builtins').exec({program!r}, {{}})"


def judge(
    live: Mapping[str, object], ignored: Collection[str], folder: Path, disclosure: Disclosure
) -> Outcome:
    """Read the fresh kernel's answer."""
    prints = json.loads((folder / "request.json").read_bytes())["live"]
    reply = json.loads((folder / "reply.json").read_bytes())
    fresh, ours = reply["variables"], probe.versions()
    outcome = Outcome(only_fresh=[n for n in fresh if n not in live and n not in ignored])
    outcome.other_versions = [n for n, v in reply["versions"].items() if ours.get(n, v) != v]
    for name, value in live.items():
        if name in ignored or name not in prints:
            continue
        if name not in fresh:
            outcome.only_live.append(name)
        elif prints[name] and prints[name] == fresh[name]["print"]:
            outcome.same.append(name)
        elif not prints[name]:
            if is_lazy(value):
                outcome.not_compared[name] = "lazy objects and connections are never computed"
            elif kind_of(value) not in _CODE:
                outcome.not_compared[name] = "not plain data"
            elif fresh[name]["type"] in _PLAIN:
                outcome.different[name] = (f"a {kind_of(value)} → plain data",) * 2
        else:
            with quietly():
                _settle(outcome, name, value, prints[name], fresh[name], folder, disclosure)
    return outcome


def _settle(
    outcome: Outcome,
    name: str,
    value: object,
    live_print: str,
    entry: dict[str, Any],
    folder: Path,
    disclosure: Disclosure,
) -> None:
    """Decide about plain data whose fingerprints do not match."""
    loaded = attempt(lambda: [_load(folder / entry["file"])], []) if "file" in entry else []
    types = [text.partition(".")[2] for text in (probe.type_name(type(value)), entry["type"])]
    # Another version of a library may hash the same data differently, so hash it again here.
    if loaded and probe.fingerprint(loaded[0]) == live_print:
        outcome.same.append(name)
    elif loaded:
        full, bare = (_diff(name, value, loaded[0], level) for level in (EVERYTHING, disclosure))
        outcome.different[name] = (full, bare)
    elif types[0] != types[1]:
        outcome.different[name] = (" → ".join(types),) * 2
    elif not entry["print"]:
        outcome.different[name] = ("in the fresh kernel it holds more than plain data",) * 2
    elif not outcome.other_versions:
        size = f"{MAX_VALUE_BYTES // 10**6} MB each, {MAX_TOTAL_BYTES // 10**6:,} MB in all"
        why = "it could not be loaded" if "file" in entry else f"transfers are limited to {size}"
        outcome.different[name] = (f"its fingerprint differs (no diff: {why})",) * 2
    else:
        outcome.not_compared[name] = "could not be transferred, and library versions differ"


def _diff(name: str, live: object, fresh: object, disclosure: Disclosure) -> str:
    facts = compare(name, live, fresh, disclosure).facts
    return "; ".join(facts) or "the type or order of some parts differs"


class _DataUnpickler(pickle.Unpickler):
    """Never runs the person's classes, nor imports a library that they have not imported."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        known = f"{package}.{name}" in _PLAIN | _PARTS
        if not (known or (package in _LIBRARIES and package in sys.modules)):
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return super().find_class(module, name)


def _load(path: Path) -> object:
    with path.open("rb") as file:
        return _DataUnpickler(file).load()
