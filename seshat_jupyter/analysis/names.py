"""What one cell does with global names, in the order that it does it."""

import ast
import re
import symtable
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from seshat_jupyter.analysis.cells import PYTHON_MAGICS, magic_call, parse_cell
from seshat_jupyter.analysis.mutation import mutates

Action = Literal["read", "call", "mention", "bind", "import", "maybe", "change", "delete", "open"]

_BINDS_NOTHING = re.compile(
    r"sx|system|matplotlib|(re)?load_ext|autoreload|config|pip|conda|uv|cd|ls|pwd|cat|(set_)?env"
    r"|whos?(_ls)?|pinfo2?|precision|xmode|writefile|html|HTML|markdown|latex|javascript|js|svg"
)
_SCRIPTS = {"bash", "sh", "script", "python", "python3", "perl", "ruby"}
_CATCHES_NAMES = re.compile(r"\b(NameError|Exception|BaseException)\b")


@dataclass(frozen=True, slots=True)
class Use:
    """One thing done with a name.

    A `mention` is a read that may never happen, or may fail safely. `maybe` may bind the name, and
    `open` may bind any name, as a star import does.

    Attributes:
        needs: For a function or class, the globals that its code reads when it is called.
        sets: The globals that its code assigns. `mutates` are those that it changes in place.
    """

    action: Action
    name: str
    line: int
    needs: frozenset[str] = frozenset()
    sets: frozenset[str] = frozenset()
    is_function: bool = False
    mutates: frozenset[str] = frozenset()


def uses_in(code: str | ast.AST) -> list[Use]:
    """Read a cell's source, or a part of its tree."""
    walker = _Walker()
    try:
        walker.cell(code) if isinstance(code, str) else walker.visit(code)
    except (RecursionError, SyntaxError):
        return [Use("open", "", 1)]
    return walker.uses


def bound_names(uses: Iterable[Use]) -> set[str]:
    return {use.name for use in uses if use.action in ("bind", "import")}


def read_names(uses: Iterable[Use]) -> set[str]:
    """Include what the functions and classes that are defined will read when they are called."""
    names: set[str] = set()
    for use in uses:
        names |= {use.name} if use.action in ("read", "call", "mention") else use.needs
    return names


class _Walker(ast.NodeVisitor):
    def __init__(self) -> None:
        self.uses: list[Use] = []
        self._local: set[str] = set()
        self._guarded = False
        self._offset = 0

    def cell(self, source: str) -> None:
        if (tree := parse_cell(source)) is None:
            self.uses.append(Use("open", "", self._offset + 1))
        else:
            self.visit(tree)

    def _add(self, action: Action, name: str | None, node: ast.AST) -> None:
        if name is not None and name not in self._local:
            action = "mention" if self._guarded and action in ("read", "call") else action
            self.uses.append(Use(action, name, self._line(node)))

    def _line(self, node: ast.AST) -> int:
        return self._offset + int(getattr(node, "lineno", 1))

    def _all(self, nodes: Iterable[ast.AST | None], guarded: bool = False) -> None:
        before, self._guarded = self._guarded, self._guarded or guarded
        for node in filter(None, nodes):
            self.visit(node)
        self._guarded = before

    def visit_Name(self, node: ast.Name) -> None:
        actions: dict[type, Action] = {ast.Load: "read", ast.Store: "bind", ast.Del: "delete"}
        if isinstance(node.ctx, ast.Del):
            self._add("read", node.id, node)
        self._add(actions[type(node.ctx)], node.id, node)

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> None:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            self._add("change", _root(node), node)

    visit_Subscript = visit_Attribute

    def visit_Assign(self, node: ast.Assign) -> None:
        if isinstance(node.value, ast.Lambda) and isinstance(node.targets[0], ast.Name):
            self._all([node.value, *node.targets[1:]])
            self._define(node.targets[0].id, node.value)
        else:
            self._all([node.value, *node.targets])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._all([node.annotation], guarded=True)
        self._all([node.value, node.target] if node.value else [])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._add("read", _root(node.target), node)
        self._all([node.value, node.target])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._all([node.value, node.target])

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self._all([node.iter, node.target])
        self._loop([*node.body, *node.orelse])

    visit_AsyncFor = visit_For

    def visit_While(self, node: ast.While) -> None:
        self.visit(node.test)
        self._loop([*node.body, *node.orelse])

    def _loop(self, body: list[ast.stmt]) -> None:
        """A later line may bind a name for the next time round."""
        start = len(self.uses)
        self._all(body)
        bound = [use for use in self.uses[start:] if use.action in ("bind", "import")]
        self.uses[start:start] = [Use("maybe", use.name, use.line) for use in bound]

    def visit_If(self, node: ast.If) -> None:
        asks = re.search(r"\b(globals|locals|vars|dir)\(\)|TYPE_CHECKING", ast.unparse(node.test))
        self._all([node.test, *node.body, *node.orelse], guarded=bool(asks))

    def visit_Try(self, node: ast.Try) -> None:
        caught = [ast.unparse(h.type) if h.type else "Exception" for h in node.handlers]
        self._all(node.body, guarded=any(map(_CATCHES_NAMES.search, caught)))
        self._all([*node.handlers, *node.orelse, *node.finalbody])

    def visit_ExceptHandler(self, node: ast.ExceptHandler | ast.MatchAs | ast.MatchStar) -> None:
        self._add("bind", node.name, node)
        self.generic_visit(node)

    visit_MatchAs = visit_MatchStar = visit_ExceptHandler

    def visit_MatchMapping(self, node: ast.MatchMapping) -> None:
        self.generic_visit(node)
        self._add("bind", node.rest, node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = alias.asname or alias.name.partition(".")[0]
            self._add("open" if name == "*" else "import", name, node)

    visit_ImportFrom = visit_Import

    def visit_ListComp(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> None:
        outer = set(self._local)
        for loop in node.generators:
            self.visit(loop.iter)
            self._local |= {n.id for n in ast.walk(loop.target) if isinstance(n, ast.Name)}
            self._all(loop.ifs)
        self._all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._local = outer

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._all([*node.args.defaults, *node.args.kw_defaults])
        for name in sorted(_globals_of(node)[0]):
            self._add("mention", name, node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
        hints = [arg.annotation for arg in ast.walk(node.args) if isinstance(arg, ast.arg)]
        self._all([*hints, node.returns], guarded=True)
        self._define(node.name, node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        generic = bool(getattr(node, "type_params", ()))
        self._all([*node.decorator_list, *node.bases, *node.keywords], guarded=generic)
        start, own = len(self.uses), set[str]()
        self._all(node.body, guarded=generic)
        body, self.uses = self.uses[start:], self.uses[:start]
        for use in body:
            if use.action in ("bind", "import", "maybe"):
                own.add(use.name)
            elif use.name not in own:
                self.uses.append(use)
        self._define(node.name, node)

    def _define(self, name: str, node: ast.AST) -> None:
        needs, sets = _globals_of(node)
        changed = needs.intersection(_mutated_in(node))
        line, is_function = self._line(node), not isinstance(node, ast.ClassDef)
        self.uses.append(Use("bind", name, line, needs - sets, sets, is_function, changed))
        self.uses += [Use("maybe", target, line) for target in sorted(sets)]

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)
        # Such as train(model), which is called only for what it does.
        match node.value:
            case ast.Call(func=ast.Name(), args=args) if mutates(node.value):
                for argument in args:
                    self._add("change", _root(argument), node)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        if magic := magic_call(node):
            self._magic(*magic, node)
            return
        match node:
            case ast.Call(func=ast.Name("exec" | "globals" | "locals" | "vars" as name)):
                if name == "exec" or not node.args:
                    self._add("open", "", node)
            case ast.Call(func=ast.Name(name)):
                self._add("call", name, node)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)):
                if mutates(node):
                    self._add("change", _root(owner), node)
                if method in ("query", "eval") and node.args:
                    self._interpolated(r"@(\w+)", str(getattr(node.args[0], "value", "")), node)

    def _magic(self, name: str, line: str, body: str, node: ast.AST) -> None:
        if name not in PYTHON_MAGICS:
            self._interpolated(r"[${]([^\W\d]\w*)", line, node)
            for target in re.findall(r"--(?:out|err|proc)[ =](\w+)", line):
                self._add("bind", target, node)
            if name not in _SCRIPTS and not _BINDS_NOTHING.fullmatch(name):
                self._add("open", "", node)
            return
        before, start = self._offset, len(self.uses)
        for text, offset in (("" if name == "capture" else line, -1), (body, 0)):
            self._offset = before + getattr(node, "lineno", 1) + offset
            self.cell(text)
        self._offset = before
        if name == "capture" and line.strip():
            self._add("bind", line.strip(), node)
        if name == "timeit":  # It runs the code in a function.
            own = bound_names(self.uses[start:])
            self.uses[start:] = [use for use in self.uses[start:] if use.name not in own]

    def _interpolated(self, pattern: str, text: str, node: ast.AST) -> None:
        for name in re.findall(pattern, text):
            self._add("mention", name, node)


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _mutated_in(definition: ast.AST) -> Iterator[str | None]:
    for node in ast.walk(definition):
        match node:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                yield _root(node)
            case ast.Call(func=ast.Attribute(owner)) if mutates(node):
                yield _root(owner)


def _globals_of(node: ast.AST) -> tuple[frozenset[str], frozenset[str]]:
    """Ask the compiler which globals the code inside a definition reads, and which it assigns."""

    def symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
        for child in table.get_children():
            # A function named "top" passes for the module, and its locals for globals.
            own = (s for s in child.get_symbols() if s.is_declared_global() or not s.is_local())
            yield from (symbol for symbol in own if symbol.is_global())
            yield from symbols(child)

    found = list(symbols(symtable.symtable(ast.unparse(node), "<cell>", "exec")))
    return (
        frozenset(s.get_name() for s in found if s.is_referenced()),
        frozenset(s.get_name() for s in found if s.is_assigned() or s.is_imported()),
    )
