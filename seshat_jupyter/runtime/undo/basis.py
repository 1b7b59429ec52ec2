"""What an answer rested on, beside the output of its kept code, and whether that still holds.

The model also learns from diffs, figures, scratch steps, other tools and the summary of variables.
Kept code repeats none of those, so the data behind them is compared instead.
"""

import contextlib
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import FunctionType, ModuleType

from seshat_jupyter.analysis.flow import Flow, flow_of
from seshat_jupyter.core.results import CallRecord
from seshat_jupyter.data.digest import digest
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.effects import mentions
from seshat_jupyter.effects.audit import is_library
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.kept import Basis

# These read variables, or nothing that could change.
_INWARD = ("kernel", "control", "planning", "math", "skills")
_FILE = "./"
_MOST_FILE_BYTES = 2 * 10**9


def basis_of(
    session: SessionState, turn: Checkpoint, calls: Sequence[CallRecord], prompt: str, answer: str
) -> Basis:
    """This is called as the turn ends."""
    namespace, workspace = session.host.runner.namespace, session.host.workspace
    variables = session.host.runner.variables()
    looked_at = {name for name in re.findall(r"@(\w+)", prompt) if name in variables}
    files = [word.rstrip(".:-") for word in re.findall(r"@([\w~./-]+)", prompt)]
    changed, unchecked = set(turn.names), set[str]()
    for step in turn.steps:
        if step.scratch:
            looked_at |= _inputs(flow_of(step.source), namespace)
            unchecked |= {"a scratch step"} if step.reached_out else set()
        elif step.made_figure and step.stands:
            changed |= _inputs(flow_of(step.source), namespace)
        if step.scratch or (step.made_figure and step.stands):
            files += mentions.in_code(step.source, namespace).paths
    for record in calls:
        if record.status == "done" and (tool := session.tools.find(record.call.name)):
            targets = tool.effects(tool.signature.validate(record.call.arguments)).targets
            read = [workspace / path for path in targets.reads if tool.family == "files"]
            if targets.binds or tool.name in ("sql_schema", "sql_execute"):
                continue  # The kept code has the rest.
            if tool.family in _INWARD and tool.read_only:
                words = re.findall(r"\w+", str(list(record.call.arguments.values())))
                looked_at |= _tables(variables) if tool.name == "list_variables" else set()
                looked_at |= variables.keys() & words
            elif tool.family == "sql" and not targets.connection:
                looked_at |= _tables(variables).intersection(
                    re.findall(r"\w+", str(record.call.arguments))
                )
                files += [path for path in targets.reads if (workspace / path).is_file()]
                unchecked |= {tool.name for path in targets.reads if path not in files}
            elif tool.read_only and read and all(map(Path.is_file, read)):
                files += map(str, read)
            elif (
                tool.family not in _INWARD and (tool.family == "agents" or not tool.undoable)
            ) or targets.urls:
                unchecked.add(tool.name)
    if not (turn.steps or calls or looked_at):  # Only the summary of variables is left.
        looked_at = variables.keys() & re.findall(r"\w+", f"{prompt} {answer}")
        looked_at = looked_at or (_tables(variables) if re.search(r"\d", answer) else set())
    for path in filter(Path.is_file, (workspace / file for file in files)):
        inside = path.is_relative_to(workspace)
        looked_at |= {_FILE + path.relative_to(workspace).as_posix()} if inside else set()
        unchecked |= set() if inside else {path.name}
    wanted = (changed & variables.keys() | looked_at) - session.timeline.not_rebuilt
    after = _digests(wanted, session)
    unchecked |= {name for name in looked_at - after.keys() if not _is_code(namespace.get(name))}
    before = {name: old for name, old in (turn.inputs or {}).items() if old and name in after}
    again = {name: after[name] for name in before}
    return Basis(
        tuple(sorted(after)),
        _joined(after),
        tuple(sorted(before)),
        (_joined(before), _joined(again)),
        tuple(sorted(unchecked)),
    )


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


def _is_code(value: object) -> bool:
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
