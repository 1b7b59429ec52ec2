"""Which statements of a step must not run again unasked."""

import ast
from collections.abc import Mapping

from seshat_jupyter.analysis import sql
from seshat_jupyter.analysis.statements import Statements
from seshat_jupyter.analysis.syntax import called_name
from seshat_jupyter.effects import mentions
from seshat_jupyter.effects.watch import Watch
from seshat_jupyter.store.checkpoints import Step


def held_statements(step: Step, watch: Watch, namespace: Mapping[str, object]) -> dict[int, str]:
    """Return why, by the statement's index."""
    held = {}
    for at, effects in watch.places.items():
        for effect in effects:
            if effect in watch.denied:
                held[at] = "was not allowed"
            elif effect.kind == "database" and not effect.local:
                held.setdefault(at, f"wrote to {effect.target}")
            elif effect.kind == "host":
                held.setdefault(at, f"sent something to {effect.target}")
    if any(effect.kind == "connection" for effect in watch.done):
        # Nothing was seen of what went through it, so only a plain query is repeated.
        for at, node in enumerate(Statements(step.source).nodes):
            now = mentions.in_code(ast.unparse(node), namespace)
            if now.connections and not _only_prepares(node) and not sql.only_queries(now.texts):
                held.setdefault(at, f"may have written through {now.connections[0]}")
    return held


def _only_prepares(node: ast.stmt) -> bool:
    calls = [called_name(each) for each in ast.walk(node) if isinstance(each, ast.Call)]
    harmless = ("connect", "cursor", "close", "print", "len")
    return all(name in harmless or name.startswith("fetch") for name in calls)
