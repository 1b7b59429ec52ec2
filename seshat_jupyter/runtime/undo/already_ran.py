"""Keeps a repair from applying twice what the failed cell had already done."""

import ast
from collections.abc import Sequence

from seshat_jupyter.analysis.flow import flow_of
from seshat_jupyter.analysis.statements import Statements
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import shorten
from seshat_jupyter.store.checkpoints import Step


def ran_so_far(before_the_error: str, steps: Sequence[Step]) -> str:
    """An attempt that failed has also run in part."""
    failed = (step for step in steps if step.stands and step.error and step.statement)
    parts = [Statements(step.source).rewritten({}, step.statement) for step in failed]
    return "\n".join([before_the_error, *parts])


def without_what_ran(source: str, ran: str) -> tuple[str, int]:
    """Leave out, and count, the statements that are in `ran` and would find the same inputs."""
    statements, done = Statements(source), [ast.dump(node) for node in Statements(ran).nodes]
    skipped: dict[int, str] = {}
    changed: set[str] = set()
    afresh: set[str] = set()
    for index, node in enumerate(statements.nodes):
        flow = flow_of(node)
        if (dump := ast.dump(node)) in done:
            done.remove(dump)
            if not flow.inputs & changed:
                skipped[index] = ""
                continue
            if twice := (flow.inputs & flow.writes) - afresh:
                raise ToolError(
                    f"Nothing ran: `{shorten(statements.text(index), 80)}` has already been "
                    f"applied to {min(twice)}. Leave it out, or first build {min(twice)} again."
                )
        afresh |= {name for name in flow.binds if name not in flow.inputs}
        changed |= flow.writes
    return (statements.rewritten(skipped) or "pass", len(skipped)) if skipped else (source, 0)
