"""How much of a cell that failed is still in effect, and so is not for its repair to run."""

import ast

from seshat_jupyter.analysis.cells import magic_call
from seshat_jupyter.analysis.flow import Flow, bound_afresh, flow_of
from seshat_jupyter.analysis.statements import Statements
from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.text import listed
from seshat_jupyter.data.kinds import is_data
from seshat_jupyter.kernel.host import KernelHost


def part_that_stands(host: KernelHost, source: str) -> str:
    """Return the statements that had run, up to a point from which the rest can run again.

    Where there is no such point, the person is stopped once.
    """
    if (stop := host.history.stops.get(source)) is None:
        return ""
    statements, sources = Statements(host.shell.transform_cell(source)), host.runner.sources
    nodes, void = statements.nodes, host.state.timeline.void
    ran = sum((node.end_lineno or 0, node.end_col_offset or 0) <= stop.place for node in nodes)
    begun = nodes[: ran + any(map(_has_parts, nodes[ran : ran + 1]))]
    data = {name for name in _flow(begun).writes if is_data(host.shell.user_ns.get(name))}
    since = (sources[n] for n in range(stop.position, len(sources)) if n not in void)
    rebuilt = bound_afresh(data, since)

    def applied_twice(cut: int) -> set[str]:
        rest = _flow(begun[cut:])
        return rest.inputs & rest.writes & data - rebuilt

    cuts = [cut for cut in range(ran, -1, -1) if not _flow(begun[:cut]).writes & rebuilt]
    cut = next((cut for cut in cuts if not applied_twice(cut)), cuts[0])
    if (names := sorted(applied_twice(cut))) and host.stopped_at != (source, len(sources)):
        host.stopped_at = (source, len(sources))
        raise TurnError(
            f"The cell may have changed {listed(names)} before it failed, and a repair would do "
            "that a second time. The model was not asked. Run the cells above first, or ask for "
            "the repair again to go on from the present state."
        )
    return _as_typed(statements.rewritten({}, cut), statements.source, source) if cut else ""


def _flow(nodes: list[ast.stmt]) -> Flow:
    return flow_of(ast.Module(nodes, []))


def _has_parts(node: ast.stmt) -> bool:
    """A block, or the body of `%%time`, can stop halfway."""
    return hasattr(node, "body") or hasattr(node, "cases") or any(map(magic_call, ast.walk(node)))


def _as_typed(part: str, python: str, source: str) -> str:
    """Put back the magics that IPython had turned into calls."""
    lines, typed = python.strip().split("\n"), source.strip().split("\n")
    originals = dict(zip(lines, typed, strict=True)) if len(lines) == len(typed) else {}
    return "\n".join(
        originals.get(line, line) if "get_ipython()" in line else line for line in part.split("\n")
    )
