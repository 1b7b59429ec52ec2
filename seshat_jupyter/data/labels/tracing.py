"""Following flows through the statements that have run, in order."""

import ast
import re
from collections import ChainMap

from seshat_jupyter.data.labels import syntax
from seshat_jupyter.data.labels import vocabulary as words
from seshat_jupyter.data.labels.expressions import Argument, Expressions
from seshat_jupyter.data.labels.flow import MADE, PLAIN, UNKNOWN, Binding, Flow, Function, joined
from seshat_jupyter.system.attempts import attempt, quietly

_MAX_CALLS_PER_SOURCE = 500
_RESULT = "<result>"
_ASSIGNED = r"(?m)^[ \t]*(?:%\w+ +)?(\w+(?:, *\w+)*)(?:[.\[][^=\n]{0,200})? *=(?!=)"


class _TooMuchWorkError(Exception):
    pass


class Tracer(Expressions):
    """Learns from code which variables may have labels made from values. It runs nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.ever_marked: set[str] = set()  # Also locals, and names that were rebound since.
        self._calls = 0
        self._active: list[Function] = []
        self._branches = 0
        self._loops = 0

    def trace(self, source: str) -> None:
        self.scope = ChainMap(self.scope.maps[-1])
        self._calls, self._active, self._branches, self._loops = 0, [], 0, 0
        with quietly():
            self.run_text(source)

    def run_text(self, source: str) -> None:
        scope = self.scope
        tree = attempt(lambda: ast.parse(source), None)
        if tree is None or attempt(lambda: self._run(tree.body), False) is False:
            self.scope = scope
            self._guess(source, is_python=tree is not None)

    def _guess(self, source: str, is_python: bool) -> None:
        """Assume the worst of whatever is assigned in code that we cannot follow."""
        names = set(re.findall(r"\w+", source))
        flows = [self.lookup(name) for name in names]
        is_made = is_python or names & words.MAKERS or any(f.marks or f.functions for f in flows)
        for targets in re.findall(_ASSIGNED, source):
            for name in re.findall(r"\w+", targets):
                self.change(ast.Name(name), MADE if is_made else UNKNOWN)

    def _run(self, body: list[ast.stmt]) -> None:
        for statement in body:
            match statement:
                case ast.Assign(targets, value):
                    flow = self.flow(value)
                    for target in targets:
                        self.assign(target, flow, value)
                case ast.AnnAssign(target, _, value) if value:
                    self.assign(target, self.flow(value), value)
                case ast.AugAssign(target, _, value):
                    self.assign(target, flow := self.flow(target) | self.flow(value), None)
                    self.change(target, Flow(flow.marks))
                case ast.Expr(value):
                    self.outputs |= Flow(self.flow(value).marks)
                case ast.Return(value):
                    self._give(self.flow(value))
                case ast.Import() | ast.ImportFrom():
                    self._import(statement)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._define(statement)
                case _:
                    self._run_compound(statement)

    def _run_compound(self, node: ast.AST) -> None:
        if isinstance(node, ast.Global | ast.Nonlocal):
            for name in node.names:
                self.scope[name] = self.bindings(ast.Name(name))[0]
        # A second round carries what the end of a loop's body learned to its start.
        is_loop = isinstance(node, ast.For | ast.AsyncFor | ast.While)
        self._loops += is_loop
        for _ in range(2 if is_loop and self._loops <= 2 else 1):
            if isinstance(node, ast.For | ast.AsyncFor):
                self.assign_items(node.target, node.iter)
            self._branches += 1
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.stmt):
                    self._run([child])
                elif isinstance(child, ast.withitem) and child.optional_vars:
                    source = child.context_expr
                    self.assign(child.optional_vars, self.flow(source), source)
                elif isinstance(child, ast.ExceptHandler | ast.match_case):
                    self._run(child.body)
                else:
                    self.flow(child)
            self._branches -= 1
        self._loops -= is_loop

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            package = (getattr(node, "module", None) or alias.name).partition(".")[0]
            name = alias.asname or alias.name.partition(".")[0]
            self.imported_as[name] = alias.name
            flow = PLAIN if package in words.LIBRARIES or package == "re" else UNKNOWN
            if alias.name in words.MAKERS:
                flow = MADE
            # Importing again does not empty DuckDB's default database.
            self.scope[name] = Binding(flow | Flow(self.lookup(name).marks))

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        self._bind(node.name, self.closure(node), None)
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                known = self.methods.get(member.name, PLAIN)
                self.methods[member.name] = known | self.closure(member)

    def _give(self, flow: Flow) -> None:
        if result := self.scope.get(_RESULT):
            result.flow |= flow

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Flow:
        self._give(self.flow(node.value))
        return PLAIN

    _yieldfrom = _yield

    def assign_items(self, target: ast.expr, items: ast.expr) -> None:
        # A loop's variable is certainly rebound before its body runs.
        branches, self._branches = self._branches, 0
        flow = self.flow(items)
        match target, items:
            case ast.Tuple([key, item]), ast.Call(ast.Attribute(owner, "items")) if (
                self.flow(owner).shape == "dict"
            ):
                self.assign(key, flow.labels(), None)
                self.assign(item, flow, items)
            case _:
                self.assign(target, flow, items)
        self._branches = branches

    def assign(self, target: ast.expr, flow: Flow, value: ast.expr | None) -> None:
        match target:
            case ast.Name(name):
                self._bind(name, flow, value)
            case ast.Tuple(parts) | ast.List(parts):
                values = getattr(value, "elts", [])
                if len(values) == len(parts):
                    flows = [self.flow(item) for item in values]
                    for part, own, item in zip(parts, flows, values, strict=True):
                        self.assign(part, own, item)
                else:
                    for part in parts:
                        self.assign(part, flow, value)
            case ast.Starred(part):
                self.assign(part, flow, value)
            case ast.Attribute(owner, "columns" | "name" | "names"):
                self.written.update(syntax.written_names(value))
                self.change(owner, PLAIN.labelled_by(flow))
            case ast.Attribute(owner):
                self._store(owner, flow)
            case ast.Subscript():
                self._assign_item(target, flow, value)

    def _assign_item(self, target: ast.Subscript, flow: Flow, value: ast.expr | None) -> None:
        self._store(target.value, flow)
        key = syntax.stored_key(target)
        is_table = self.flow(target.value).shape == "table"
        if key is None or (is_table and syntax.reads_target(value, target)):
            return
        if value is not None and not syntax.reads_target(value, target):
            self.written.update(syntax.written_names(key))
        self.change(target.value, PLAIN.labelled_by(self.flow(key), syntax.fixed_part(key)))
        if "columns" in ast.unparse(target.value).split("."):  # df.columns.values[0] = ...
            self.change(target.value, PLAIN.labelled_by(flow))

    def _store(self, owner: ast.expr, flow: Flow) -> None:
        # A table takes the cells of what is stored in it. Anything else holds it, labels and all.
        if self.flow(owner).shape == "table":
            flow = Flow(unsure=bool(flow.marks))
        self.change(owner, flow)

    def _bind(self, name: str, flow: Flow, value: ast.expr | None) -> None:
        shared = self.bindings(value)
        if old := self.scope.maps[0].get(name):
            if old.flow.marks:
                self.ever_marked.add(name)
            if self._active and old is self.scope.maps[-1].get(name):  # It was declared global.
                old.absorb(flow)
                return
            if self._branches:
                flow |= old.flow
            elif name in self.ever_marked and not self._active:
                flow = flow.doubted()  # The cell may have failed, or been undone.
        self.scope[name] = binding = Binding(flow, shared)
        if isinstance(value, ast.Name | ast.List | ast.Dict):
            for other in self.bindings(value):
                other.shared.append(binding)

    def invoke(
        self, function: Function, arguments: list[Argument], named: dict[str, Argument]
    ) -> Flow:
        everything = joined([flow for flow, _ in [*arguments, *named.values()]])
        self._calls += 1
        if self._calls > _MAX_CALLS_PER_SOURCE:
            raise _TooMuchWorkError
        if function in self._active:
            return everything
        if isinstance(function, ast.ClassDef):
            return self._construct(function, arguments, named) | everything.shaped("")
        local = self._parameters(function.args, arguments, named, everything)
        local[_RESULT] = Binding(PLAIN)
        outer, branches = self.scope, self._branches
        self.scope, self._branches = self.defined_in.get(function, outer).new_child(local), 0
        self._active.append(function)
        if isinstance(function, ast.Lambda):
            self._give(self.flow(function.body))
        else:
            self._run(function.body)
        self._active.pop()
        self.scope, self._branches = outer, branches
        self.ever_marked.update(name for name, binding in local.items() if binding.flow.marks)
        return local[_RESULT].flow

    def _construct(
        self, cls: ast.ClassDef, arguments: list[Argument], named: dict[str, Argument]
    ) -> Flow:
        instance = ast.Name("<instance>")
        self.scope[instance.id] = binding = Binding(UNKNOWN)
        for member in cls.body:
            if isinstance(member, ast.FunctionDef) and member.name.endswith("init__"):
                self.invoke(member, [(UNKNOWN, instance), *arguments], named)
        return binding.flow

    def _parameters(
        self, spec: ast.arguments, arguments: list[Argument], named: dict[str, Argument], rest: Flow
    ) -> dict[str, Binding]:
        names = [item.arg for item in [*spec.posonlyargs, *spec.args]]
        given = dict(zip(names, arguments, strict=False)) | named
        is_spread = "**" in named or any(isinstance(node, ast.Starred) for _, node in arguments)
        defaults = joined([self.flow(node) for node in [*spec.defaults, *spec.kw_defaults]])
        missing = named.get("**", (PLAIN, None))[1]
        local = {}
        for name in [*names, *(item.arg for item in spec.kwonlyargs)]:
            flow, node = given.get(name, (defaults, missing))
            local[name] = Binding(flow | rest if is_spread else flow, self.bindings(node))
        return local | {item.arg: Binding(rest) for item in (spec.vararg, spec.kwarg) if item}
