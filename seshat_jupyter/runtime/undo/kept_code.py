"""Turns the steps of a turn into code that rebuilds their state and their output."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from seshat_jupyter.analysis.flow import flow_of
from seshat_jupyter.analysis.statements import Statements
from seshat_jupyter.analysis.syntax import called_name, parse_or_none
from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.data.kinds import is_data, kind_of
from seshat_jupyter.store.checkpoints import WHOLE_STEP, OtherCall, Step
from seshat_jupyter.store.kept import as_comment

INTERRUPTED = "# The next statement was interrupted. What it had done is not rebuilt."

_IMPORT_PYPLOT = "import matplotlib.pyplot as plt\n"
_DEPENDENT = "needs a statement that is not repeated"
_CURSOR_RESULT = re.compile(r"rowcount|lastrowid|statusmessage|description|fetch\w+")


@dataclass
class Piece:
    """What is kept of one step.

    Attributes:
        held: Why some of its statements stand as comments.
        not_rebuilt: The variables that only the parts left out made or changed.
    """

    step: Step
    code: str
    printed: str
    shows_value: bool
    is_whole: bool = True
    held: list[str] = field(default_factory=list)
    not_rebuilt: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Kept:
    pieces: Sequence[Piece]
    code: str

    @property
    def printed(self) -> str:
        return "".join(piece.printed for piece in self.pieces)

    @property
    def not_rebuilt(self) -> set[str]:
        return {name for piece in self.pieces for name in piece.not_rebuilt}

    @property
    def remarks(self) -> list[str]:
        """How Run All will differ from what the person has just seen."""
        said = []
        if held := [why for piece in self.pieces for why in piece.held if why != _DEPENDENT]:
            what = listed(list(dict.fromkeys(held)), 3)
            said.append(
                f"Run All does not repeat the code that {what}. To repeat it, uncomment it."
            )
        if self.not_rebuilt:
            said.append(
                f"Run All does not rebuild {listed(sorted(self.not_rebuilt))} as it is now."
            )
        if any(piece.step.unseeded for piece in self.pieces):
            said.append("This code draws random numbers with no seed, so each run gives others.")
        return said


def keep(
    steps: Sequence[Step], calls: Sequence[OtherCall], namespace: Mapping[str, object]
) -> Kept:
    """Join the steps that stand into one cell."""
    missing: set[str] = set()
    pieces = [_piece(step, missing, namespace) for step in steps if step.stands]
    pieces = [piece for piece in pieces if piece.code.strip() or not piece.is_whole]
    written = [piece for piece in pieces if piece.code.strip()]
    parts = [_followed_by_more(piece, namespace) for piece in written[:-1]]
    parts += [_embeddable(piece) for piece in written[-1:]]
    tools = Counter(call.tool for call in calls)
    named = [f"{tool} ({times})" if times > 1 else tool for tool, times in tools.items()]
    comment = [f"# Not replayed: {shorten(listed(named, 4), 80)}"] * bool(named)
    return Kept(pieces, "\n".join([*comment, *parts]))


def _piece(step: Step, missing: set[str], namespace: Mapping[str, object]) -> Piece:
    """`missing` has the names that held statements have left unbound so far, and gains more."""
    statements = Statements(step.source)
    nodes, printed = statements.nodes, dict(enumerate(step.printed_by))
    piece = Piece(step, step.code, step.printed, step.showed_value and not step.error)
    ran = step.statement if step.error and step.statement is not None else len(nodes)
    texts: dict[int, str] = {}
    cursors: set[str] = set()
    previous = ""
    for index, node in enumerate(nodes[: ran + 1]):
        flow = flow_of(node)
        why = step.held.get(index) or step.held.get(WHOLE_STEP, "")
        why = "" if isinstance(node, ast.Import | ast.ImportFrom) else why
        if not why and (flow.inputs & missing or _reads_a_result(node, cursors)):
            why = _DEPENDENT
        missing -= flow.binds
        cursors = cursors | flow.inputs if why else cursors - _executes_on(node)
        if why:
            # A connection that was written through is still of use. A list that was filled is not.
            filled = {n for n in flow.writes & step.changed if is_data(namespace.get(n))}
            made = flow.writes if why == _DEPENDENT else flow.binds | filled
            missing |= made
            piece.not_rebuilt |= made & step.changed
            piece.held.append(why)
            # Uncommented with the code, the heading is still a comment.
            continues = previous and why in (previous, _DEPENDENT)
            heading = "" if continues else f"# Not repeated, as it {why}:\n"
            texts[index] = as_comment(heading + statements.text(index), "#")
            printed.pop(index, None)
        previous = why
    count = min(ran + 1, len(nodes))
    if ran < len(nodes) and ran not in texts:
        texts[ran] = _stopped_statement(step, statements, ran)
        if texts[ran] == INTERRUPTED:
            piece.not_rebuilt |= flow_of(nodes[ran]).names & step.changed
        if not texts[ran].startswith("try:"):
            printed.pop(ran, None)
    elif step.error and not step.printed_by:  # It did not even compile.
        count = 0
    if not (texts or step.error):
        return piece
    piece.shows_value &= len(nodes) - 1 not in texts
    piece.code = statements.rewritten(texts, count) if count else ""
    last = (parse_or_none(piece.code) or ast.Module([], [])).body[-1:]
    is_value = last and isinstance(last[0], ast.Expr) and called_name(last[0].value) != "print"
    if is_value and not piece.shows_value:
        piece.code += "\npass"  # As the last line of a cell, its value would be shown.
    piece.printed, piece.is_whole = "".join(printed.values()), False
    return piece


def _reads_a_result(node: ast.stmt, cursors: set[str]) -> bool:
    return any(_CURSOR_RESULT.fullmatch(a) for a in _members(node, cursors - _executes_on(node)))


def _executes_on(node: ast.stmt) -> set[str]:
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return {name for name in names if "execute" in _members(node, {name})}


def _members(node: ast.stmt, owners: set[str]) -> set[str]:
    found = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
    return {each.attr for each in found if getattr(each.value, "id", None) in owners}


def _stopped_statement(step: Step, statements: Statements, index: int) -> str:
    """One that may have changed something before it failed has to fail again."""
    if not step.changed_state or step.stopped_cleanly:
        return ""
    if step.error == "KeyboardInterrupt":
        return INTERRUPTED

    def wrap(body: str) -> str:
        return (
            f"try:\n{textwrap.indent(body, '    ')}\n"
            f"except Exception:  # It stopped partway, with {step.error}, when it first ran.\n"
            "    pass\n"
            "else:\n"
            '    print("A statement that failed when it first ran has now run to its end.")'
        )

    # Indenting would change a string that spans lines.
    node, text = statements.nodes[index], statements.text(index)
    first = tree.body[0] if (tree := parse_or_none(wrap(text))) else None
    intact = isinstance(first, ast.Try) and ast.dump(first.body[0]) == ast.dump(node)
    return wrap(text if intact else ast.unparse(node))


def _embeddable(piece: Piece) -> str:
    """A cell magic, pasted prompts or an indented start work only at the top of a cell."""
    lines = piece.code.strip("\n").rstrip()
    fragile = lines[:1].isspace() or lines.startswith(("%%", ">>>", "In ["))
    return piece.step.source.strip() if fragile else lines


def _followed_by_more(piece: Piece, namespace: Mapping[str, object]) -> str:
    """Make a step show in the middle of a cell what it showed as a cell of its own."""
    code = _embeddable(piece)
    if piece.shows_value:
        code = _with_display(code) or _with_display(piece.step.source.strip()) or code
    if piece.step.made_figure:
        # Otherwise the next step would draw on the same figure.
        imported = "" if kind_of(namespace.get("plt")) == "module" else _IMPORT_PYPLOT
        shown = code.endswith("plt.show()")
        code += "" if shown else f"\n{imported}plt.show()"
    return code


def _with_display(code: str) -> str | None:
    if not (nodes := (statements := Statements(code)).nodes):
        return None
    start, end = statements.span(len(nodes) - 1)
    bare_tuple = isinstance(getattr(nodes[-1], "value", None), ast.Tuple)
    value = f"({code[start:end]})" if bare_tuple else code[start:end]
    return f"{code[:start]}display({value}){code[end:]}"
