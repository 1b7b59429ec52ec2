"""What an answer rested on, beside the output of its kept code, and whether that still holds.

The model also learns from diffs, figures, scratch steps, other tools and the summary of variables.
Kept code repeats none of those, so the data behind them is compared instead.
"""

import contextlib
import glob
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType

from seshat_jupyter.analysis.flow import Flow, flow_of
from seshat_jupyter.core.results import CallRecord
from seshat_jupyter.core.tool import Arguments, Tool
from seshat_jupyter.data.connections import connections_in
from seshat_jupyter.data.digest import digest
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.effects import mentions
from seshat_jupyter.effects.audit import is_library
from seshat_jupyter.runtime.prompt.mentions import mentioned_file, mentioned_names
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.checkpoints import Checkpoint, Step
from seshat_jupyter.store.kept import Basis
from seshat_jupyter.store.workspace.safe_paths import short_name

# These read variables, or nothing that could change.
_INWARD = ("kernel", "control", "planning", "math", "skills")
# What these tell is in the kept code, or is no data.
_NO_EVIDENCE = ("sql_schema", "sql_execute")
_FILE = "./"
_MOST_FILE_BYTES = 2 * 10**9


@dataclass
class _Seen:
    """`looked_at` must be compared or named as unchecked. `changed` is compared where it can be."""

    looked_at: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    files: list[str] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)


def basis_of(
    session: SessionState, turn: Checkpoint, calls: Sequence[CallRecord], prompt: str, answer: str
) -> Basis:
    """This is called as the turn ends."""
    namespace, workspace = session.host.runner.namespace, session.host.workspace
    variables = session.host.runner.variables()
    seen = _Seen(variables.keys() & re.findall(r"@(\w+)", prompt), set(turn.names))
    if turn.steps or calls:  # Mentioning a connection gives its schema, and queries give the data.
        seen.looked_at -= connections_in(variables).keys()
    attached = (mentioned_file(name, workspace) for name in mentioned_names(prompt))
    seen.files += map(str, filter(None, attached))
    for step in turn.steps:
        _add_step(seen, step, namespace)
    # A file that the turn wrote is no source, and a PDF or a workbook differs each time.
    seen.files = [f for f in seen.files if short_name(workspace / f, workspace) not in turn.names]
    for record in calls:
        if record.status == "done" and (tool := session.tools.find(record.call.name)):
            _add_call(seen, tool, record.call.arguments, variables)
    if not (turn.steps or calls or seen.looked_at):  # Only the summary of variables is left.
        named = variables.keys() & re.findall(r"\w+", f"{prompt} {answer}")
        seen.looked_at = named or (_tables(variables) if re.search(r"\d", answer) else set())
    for file in seen.files:
        _add_file(seen, workspace / os.path.expanduser(file), workspace)  # noqa: PTH111
    wanted = (seen.changed & variables.keys() | seen.looked_at) - session.timeline.not_rebuilt
    after = _digests(wanted, session)
    seen.unchecked |= {n for n in seen.looked_at - after.keys() if not is_code(namespace.get(n))}
    before = {name: old for name, old in (turn.inputs or {}).items() if old and name in after}
    again = {name: after[name] for name in before}
    return Basis(
        tuple(sorted(after)),
        _joined(after),
        tuple(sorted(before)),
        (_joined(before), _joined(again)),
        tuple(sorted(seen.unchecked)),
    )


def _add_file(seen: _Seen, path: Path, workspace: Path) -> None:
    """Only single files of the workspace are compared: not `*.csv`, or a folder `a.parquet`."""
    name, is_file = short_name(path, workspace), os.path.isfile(path)  # noqa: PTH113
    if is_file and path.is_relative_to(workspace):
        seen.looked_at.add(_FILE + name)
    elif is_file or (path.suffix and any(glob.iglob(name, root_dir=workspace))):  # noqa: PTH207
        seen.unchecked.add(path.name)


def _add_step(seen: _Seen, step: Step, namespace: Mapping[str, object]) -> None:
    """The model saw the output of a step that was replaced, as of a scratch step."""
    if step.dropped or ((step.made_figure or step.showed_more) and step.stands):
        names = seen.looked_at if step.scratch else seen.changed
        names |= _inputs(flow_of(step.source), namespace)
        paths = mentions.in_code(step.source, namespace).paths
        seen.files += [path for path in paths if not path.endswith(".pyc")]
    if step.dropped and step.reached_out:
        seen.unchecked.add("a scratch step" if step.scratch else "a step that was replaced")


def _add_call(seen: _Seen, tool: Tool, given: Arguments, variables: Mapping[str, object]) -> None:
    targets = tool.effects(tool.signature.validate(given)).targets
    named = variables.keys() & re.findall(r"\w+", str(list(given.values())))
    if targets.binds or tool.name in _NO_EVIDENCE:
        return
    if tool.name == "list_variables":
        seen.looked_at |= _tables(variables)
    elif tool.family in _INWARD:
        seen.looked_at |= named if tool.read_only else set()
    elif tool.name == "read_file":
        seen.files += targets.reads
    elif (
        tool.name == "sql_query"
        and not targets.connection
        and all(Path(p).suffix for p in targets.reads)
    ):
        seen.looked_at |= named & _tables(variables)
        seen.files += targets.reads
    elif tool.family == "agents" or tool.read_only or not tool.undoable:
        seen.unchecked.add(tool.name)


def inputs_differ(basis: Basis, session: SessionState) -> bool:
    """A cell that is run twice finds what it left."""
    return bool(basis.inputs) and _joined(_digests(basis.inputs, session)) not in basis.before


def results_differ(basis: Basis, session: SessionState) -> bool:
    return bool(basis.results) and _joined(_digests(basis.results, session)) != basis.after


def _inputs(flow: Flow, namespace: Mapping[str, object]) -> set[str]:
    """Include the globals that the person's own functions read."""
    names = [name for name in flow.inputs if name in namespace]
    for name in names:
        if type(value := namespace[name]) is FunctionType and value.__globals__ is namespace:
            names += [n for n in value.__code__.co_names if n in namespace and n not in names]
    return set(names) - {"display", "get_ipython"}


def is_code(value: object) -> bool:
    """Of the workspace's modules and their functions, the state is not known."""
    if isinstance(value, ModuleType):
        return is_library(vars(value).get("__file__"))
    if isinstance(value, FunctionType):
        return value.__module__ == "__main__" or is_library(value.__code__.co_filename)
    return kind_of(value) in ("function", "class")


def _tables(variables: Mapping[str, object]) -> set[str]:
    return {name for name, value in variables.items() if kind_of(value) in ("frame", "series")}


def _digests(names: Iterable[str], session: SessionState) -> dict[str, str]:
    namespace, found = session.host.runner.namespace, {}
    for name in names:
        if name.startswith(_FILE):
            with contextlib.suppress(OSError), (session.host.workspace / name).open("rb") as file:
                if file.seek(0, 2) <= _MOST_FILE_BYTES and not file.seek(0):
                    found[name] = hashlib.file_digest(file, "sha256").hexdigest()
        elif name in namespace and (made := digest(namespace[name])):
            found[name] = made
    return found


def _joined(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(ascii(sorted(digests.items())).encode()).hexdigest()[:6]
