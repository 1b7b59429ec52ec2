"""Chooses, from all the code that a turn ran, what rebuilds its state and its result."""

import ast
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from seshat_jupyter.analysis.syntax import called_name, parse_or_none
from seshat_jupyter.core.text import shorten
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.runtime.undo.code_flow import can_stop_halfway, only_looks
from seshat_jupyter.store.checkpoints import OtherCall, Step


def keep(
    earlier: Sequence[Step],
    steps: Sequence[Step],
    calls: Sequence[OtherCall],
    namespace: Mapping[str, object],
) -> Step:
    """Join a turn's steps into one cell, after `earlier` ones whose effects are still in place."""
    earlier, steps = ([step for step in some if not step.undone] for some in (earlier, steps))
    result = next((s for s in reversed(steps) if not s.error and s.printed), None)
    kept = [
        _completed_part(step, namespace) if step.error else step
        for position, step in enumerate([*earlier, *steps])
        if step is result
        or step.changed_state
        or (step.made_figure and not step.error and position >= len(earlier))
        or not only_looks(
            _completed_part(step, namespace).source if step.error else step.source, namespace
        )
    ]
    kept = [step for step in kept if step.code.strip()]
    parts = [_followed_by_more(step, namespace) for step in kept[:-1]]
    parts += [_embeddable(step) for step in kept[-1:]]
    notes = [f"# Not replayed: {shorten(f'{c.tool} {c.text}', 86)}" for c in calls]
    code = "\n".join([*notes, *parts])
    last = kept[-1] if kept else Step("", "", 0)
    printed = "".join(step.printed for step in kept)
    return replace(last, code=code, source=code, printed=printed, changed_state=True, error="")


def _embeddable(step: Step) -> str:
    """A cell magic, pasted prompts or an indented start work only at the top of a cell."""
    lines = step.code.strip("\n").rstrip()
    fragile = lines[:1].isspace() or lines.startswith(("%%", ">>>", "In ["))
    return step.source.strip() if fragile else lines


def _followed_by_more(step: Step, namespace: Mapping[str, object]) -> str:
    """Make a step show in the middle of a cell what it showed as a cell of its own."""
    code = _embeddable(step)
    if step.showed_value:
        code = _with_display(code) or _with_display(step.source.strip()) or code
    if step.made_figure:
        # Otherwise the next step would draw on the same figure.
        imported = "" if kind_of(namespace.get("plt")) == "module" else _IMPORT_PYPLOT
        shown = code.endswith("plt.show()")
        code += "" if shown else f"\n{imported}plt.show()"
    return code


_IMPORT_PYPLOT = "import matplotlib.pyplot as plt\n"


def _with_display(code: str) -> str | None:
    if not (tree := parse_or_none(code)) or not tree.body:
        return None
    last = tree.body[-1]
    start = _offset(code, last.lineno, last.col_offset)
    end = _offset(code, last.end_lineno or 0, last.end_col_offset or 0)
    bare_tuple = isinstance(getattr(last, "value", None), ast.Tuple)
    value = f"({code[start:end]})" if bare_tuple else code[start:end]
    return f"{code[:start]}display({value}){code[end:]}"


def _offset(code: str, line: int, column: int) -> int:
    """Turn the parser's position, whose column counts bytes, into an index."""
    lines = code.split("\n")
    before = sum(len(text) + 1 for text in lines[: line - 1])
    return before + len(lines[line - 1].encode()[:column].decode())


def _completed_part(step: Step, namespace: Mapping[str, object]) -> Step:
    """Keep what a failed step had done by the time it stopped."""
    tree = parse_or_none(step.source)
    statements = tree.body if tree else []
    stopped = next((s for s in statements if (s.lineno, s.col_offset) == step.stopped_at), None)
    if stopped is None:
        # It never started, or it ran to its end and only showing its value failed.
        code = f"{step.source.rstrip()}\npass" if step.changed_state else ""
        return replace(step, code=code, source=code, showed_value=False)
    decorators = getattr(stopped, "decorator_list", None)
    start = _offset(
        step.source, *((decorators[0].lineno, 0) if decorators else step.stopped_at or (1, 0))
    )
    code = step.source[:start].rstrip().removesuffix(";")
    printed = step.printed[: step.printed_before_stop]
    before = statements[: statements.index(stopped)]
    sole_suspect = all(
        only_looks(ast.unparse(s), namespace) and isinstance(s, ast.Expr) for s in before
    )
    if step.changed_state and (sole_suspect or can_stop_halfway(stopped, namespace)):
        if step.error == "KeyboardInterrupt":
            code += "\n# The next statement was interrupted. What it had done is not rebuilt."
        else:
            end = _offset(step.source, stopped.end_lineno or 0, stopped.end_col_offset or 0)
            code += "\n" + _failing_again(step.source[start:end], stopped, step.error)
            printed = step.printed
    last = (parse_or_none(code) or ast.Module([], [])).body[-1:]
    if last and isinstance(last[0], ast.Expr) and called_name(last[0].value) != "print":
        code += "\npass"  # As the last line of a cell, its value would be shown.
    return replace(step, code=code, source=code, printed=printed, showed_value=False)


def _failing_again(text: str, statement: ast.stmt, error: str) -> str:
    def wrap(body: str) -> str:
        handler = f"except Exception:  # It stopped partway, with {error}, when it first ran."
        return f"try:\n{textwrap.indent(body, '    ')}\n{handler}\n    pass"

    # Indenting would change a string that spans lines.
    tree = parse_or_none(wrap(text))
    first = tree.body[0] if tree else None
    intact = isinstance(first, ast.Try) and ast.dump(first.body[0]) == ast.dump(statement)
    return wrap(text if intact else ast.unparse(statement))
