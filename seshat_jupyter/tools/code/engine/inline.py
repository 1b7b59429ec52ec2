"""Putting a variable's value, or a function's one expression, wherever it is used."""

import ast
import builtins

from seshat_jupyter.core.text import count
from seshat_jupyter.tools.code.engine.index import Index, Symbol
from seshat_jupyter.tools.code.engine.leftovers import leftovers
from seshat_jupyter.tools.code.engine.names import Comprehension, Name, Names
from seshat_jupyter.tools.code.engine.rename import Refactoring, applied, require_ours
from seshat_jupyter.tools.code.engine.source import Edit, Point, Refusal, Source
from seshat_jupyter.tools.code.report import Report

_ATOMS = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.List | ast.Dict | ast.Set
_STEADY = (ast.Constant, ast.Name, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.operator, ast.unaryop)
_MAY_SKIP = ast.IfExp | ast.BoolOp | ast.Lambda | Comprehension


def inline(index: Index, symbol: Symbol) -> Refactoring:
    require_ours(symbol)
    target = symbol.first
    if len(symbol.definitions) != 1 or (target.home and target.home.is_class):
        raise Refusal(f"{target.title} must be defined once, and not in a class, to be inlined.")
    inliner = _Inliner(index, target)
    uses = [name for name in index.uses(symbol) if name is not target]
    if not (real := [name for name in uses if name.role != "import"]):
        raise Refusal(f"Nothing uses {target.title}. Delete it instead.")
    inliner.require_steady(real)
    changed = []
    for source in dict.fromkeys(name.source for name in (target, *uses)):
        names, own = index.names(source), [name for name in uses if name.source is source]
        edits = inliner.edits(
            [n for n in own if n.role != "import"], (0, 0), (len(source.rows) + 1, 0)
        )
        edits += [_without_import(names, name) for name in own if name.role == "import"]
        edits += [_without(names, inliner.statement)] if source is target.source else []
        changed.append(applied(source, edits))
    report = Report().add(
        f"Inline {target.title}: {count(len(real), 'use')} in {count(len(changed), 'file')}."
    )
    return Refactoring(changed, leftovers(index, symbol, report))


class _Inliner:
    def __init__(self, index: Index, target: Name) -> None:
        self._index, self._target, self._source = index, target, target.source
        self._names = index.names(target.source)
        self._function: ast.FunctionDef | None = None
        self.statement: ast.stmt
        node, parent = target.node, self._names.parents[target.node]
        if isinstance(node, ast.FunctionDef):
            body = node.body[ast.get_docstring(node) is not None :]
            value = body[0].value if len(body) == 1 and isinstance(body[0], ast.Return) else None
            self.statement, self._function = node, node
            value = None if node.decorator_list or node.args.vararg or node.args.kwarg else value
        elif isinstance(parent, ast.AnnAssign) or (
            isinstance(parent, ast.Assign) and len(parent.targets) == 1
        ):
            self.statement, value = parent, parent.value
        else:
            value = None
        if value is None or any(
            isinstance(n, ast.Yield | ast.YieldFrom | ast.NamedExpr) for n in ast.walk(value)
        ):
            raise Refusal(
                f"{target.title} cannot be inlined. That takes a plain assignment, or a function "
                "that only returns one expression and has no decorator, *args or **kwargs."
            )
        self._value = value
        self._span = self._source.start(value), self._source.end(value)
        inside = [name for name in self._names.within(*self._span) if name.form == "plain"]
        own = self._names.scopes.get(node)
        nested = {self._names.scopes.get(n) for n in ast.walk(value)}
        self._parameters = [name for name in inside if name.home is own]
        self._inner = {name.text for name in inside if name.home in nested}
        self._free = [n for n in inside if n.home is not own and n.home not in nested]

    def require_steady(self, uses: list[Name]) -> None:
        """A value may move only if working it out later, or again, gives the same."""
        target, parents = self._target, self._names.parents
        if any(name.text == target.text for name in self._free):
            raise Refusal(f"{target.title} refers to itself, so it cannot be inlined.")
        if self._function:
            return
        steady = all(isinstance(n, (*_STEADY, ast.Load)) for n in ast.walk(self._value))
        if steady and all(self._is_constant(name) for name in self._free):
            return
        node, blocks = uses[0].node, (v for _, v in ast.iter_fields(parents[self.statement]))
        block = next(b for b in blocks if isinstance(b, list) and self.statement in b)
        while node in parents and not isinstance(node, ast.stmt | _MAY_SKIP):
            node = parents[node]
        follows = block[block.index(self.statement) + 1 :][:1] == [node]
        if len(uses) > 1 or not follows or isinstance(node, ast.While):
            raise Refusal(
                f"The value of {target.title} could differ if it were worked out later or again. "
                "It can be inlined only into one use, in the next statement."
            )

    def _is_constant(self, name: Name) -> bool:
        same = [
            n for n in self._names.all if n.binds and n.text == name.text and n.home is name.home
        ]
        value = getattr(self._names.parents[same[0].node], "value", None) if same else None
        return len(same) == 1 and isinstance(value, ast.Constant)

    def edits(self, uses: list[Name], start: Point, end: Point) -> list[Edit]:
        """Replace the outermost uses between two points. Those in arguments come along."""
        edits: list[Edit] = []
        for use in sorted(uses, key=lambda name: name.at):
            if start <= use.at < end and not (edits and use.at < edits[-1].end):
                edits.append(self._replace(use, uses))
        return edits

    def _replace(self, use: Name, uses: list[Name]) -> Edit:
        source, names = use.source, self._index.names(use.source)
        deleted = isinstance(getattr(use.node, "ctx", None), ast.Del)
        readable = isinstance(use.node, ast.Name | ast.Attribute) and not deleted
        if not readable or (self._function and use.role != "call"):
            raise Refusal(f"{use.text} is needed by name at {use.place}, so it cannot be inlined.")
        for free in self._free:
            home = use.scope.home(free.text)
            is_builtin = hasattr(builtins, free.text) and free.text not in home.bound
            is_builtin &= free.home is not None and free.text not in free.home.bound
            if home is not free.home and not is_builtin:
                raise Refusal(f"{free.text} would not mean the same at {use.place}.")
        node, edits = use.node, []
        if self._function:
            node = names.parents[node]
            assert isinstance(node, ast.Call)
            given = self._arguments(use, node)
            for parameter in self._parameters:
                value, origin = given[parameter.text]
                span = origin.start(value), origin.end(value)
                text = _spliced(origin, *span, self.edits(uses, *span) if origin is source else [])
                fitted = _fitted(text, value, parameter.node, self._names)
                edits.append(Edit(parameter.at, parameter.end, fitted))
        text = _spliced(self._source, *self._span, edits)
        return Edit(source.start(node), source.end(node), _fitted(text, self._value, node, names))

    def _arguments(self, use: Name, call: ast.Call) -> dict[str, tuple[ast.expr, Source]]:
        assert self._function
        spec = self._function.args
        positional = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
        keywords = [parameter.arg for parameter in spec.kwonlyargs]
        defaults = dict(zip(reversed(positional), reversed(spec.defaults), strict=False))
        defaults |= {k: value for k, value in zip(keywords, spec.kw_defaults, strict=True) if value}
        given = dict(zip(positional, call.args, strict=False))
        given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
        complete = set(defaults | given) == {*positional, *keywords}
        unpacks = any(isinstance(argument, ast.Starred) for argument in call.args)
        if unpacks or not complete or len(given) != len(call.args) + len(call.keywords):
            raise Refusal(f"The arguments at {use.place} cannot be matched to the parameters.")
        defaults = {name: value for name, value in defaults.items() if name not in given}
        if not all(
            isinstance(n, (*_STEADY[:1], *_STEADY[2:], ast.Load))
            for value in defaults.values()
            for n in ast.walk(value)
        ):
            raise Refusal(f"The call at {use.place} relies on a default that is not a constant.")
        effects = [name for name, value in given.items() if not _is_repeatable(value)]
        reads = sorted((p for p in self._parameters if p.text in effects), key=lambda p: p.at)
        nodes = (node for node in ast.walk(self._value) if isinstance(node, _MAY_SKIP))
        skipped = {inner for node in nodes for inner in ast.walk(node)}
        if [p.text for p in reads] != effects or any(p.node in skipped for p in reads):
            raise Refusal(
                f"An argument at {use.place} would no longer be worked out exactly once, in order. "
                "Give it a variable first."
            )
        for node in (node for value in given.values() for node in ast.walk(value)):
            if isinstance(node, ast.Name) and node.id in self._inner:
                raise Refusal(f"{node.id} at {use.place} clashes with a name in the function.")
        return {name: (value, self._source) for name, value in defaults.items()} | {
            name: (value, use.source) for name, value in given.items()
        }


def _is_repeatable(value: ast.expr) -> bool:
    return all(isinstance(n, (*_STEADY, ast.Attribute, ast.Load)) for n in ast.walk(value))


def _spliced(source: Source, start: Point, end: Point, edits: list[Edit]) -> str:
    text = ""
    for edit in sorted(edits):
        text, start = text + source.between(start, edit.start) + edit.text, edit.end
    return text + source.between(start, end)


def _fitted(text: str, value: ast.expr, replaced: ast.AST, names: Names) -> str:
    """Add parentheses where the text would otherwise bind to its new neighbours."""
    parent = names.parents[replaced]
    try:
        value = ast.parse(text, mode="eval").body
    except SyntaxError:  # It spans lines, and relied on the brackets around it.
        return f"({text})"
    if isinstance(parent, ast.FormattedValue):
        return text if isinstance(value, ast.Name | ast.Call | ast.Constant) else f"({text})"
    whole = isinstance(parent, ast.Assign | ast.AnnAssign | ast.Return | ast.Expr | ast.keyword)
    whole |= isinstance(parent, ast.Call) and parent.func is not replaced
    whole &= not isinstance(value, ast.NamedExpr)
    if isinstance(value, ast.Tuple) and ast.dump(value) != _as_item(text):
        return f"({text})"
    literal = isinstance(value, ast.Constant) and not isinstance(parent, ast.Attribute)
    closed = isinstance(value, _ATOMS | Comprehension | ast.Tuple)
    return text if whole or literal or closed else f"({text})"


def _as_item(text: str) -> str:
    """A tuple without parentheses falls apart inside a list."""
    items = ast.parse(f"[{text}]", mode="eval").body
    return ast.dump(next(ast.iter_child_nodes(items)))


def _without_import(names: Names, name: Name) -> Edit:
    statement = names.parents[name.node]
    assert isinstance(statement, ast.ImportFrom)
    if len(aliases := statement.names) == 1:
        return _without(names, statement)
    place, source = aliases.index(name.node), names.source  # type: ignore[arg-type]
    if place:
        return Edit(source.end(aliases[place - 1]), source.end(name.node), "")
    return Edit(source.start(name.node), source.start(aliases[1]), "")


def _without(names: Names, statement: ast.stmt) -> Edit:
    source = names.source
    start, end = source.start(statement), source.end(statement)
    first, last = source.rows[start[0] - 1], source.rows[end[0] - 1]
    blocks = [value for _, value in ast.iter_fields(names.parents[statement])]
    needed = [statement] in blocks and names.parents[statement] is not names.module.node
    if needed or first.code[: start[1]].strip() or last.code[end[1] :].strip()[:1] not in ("", "#"):
        return Edit(start, end, "pass")
    line, spaced = end[0], start[0] == 1 or not source.rows[start[0] - 2].code.strip()
    for row in source.rows[line:] if spaced else ():
        if row.text.strip() or row.cell != last.cell:
            break
        line += 1
    return Edit((start[0], -first.margin), (line, len(source.rows[line - 1].text)), "")
