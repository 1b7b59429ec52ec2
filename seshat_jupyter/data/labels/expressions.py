"""Following flows through expressions, including calls of the person's own functions."""

import ast
import re
from abc import ABC, abstractmethod
from collections import ChainMap
from dataclasses import replace

from seshat_jupyter.analysis.syntax import called_name
from seshat_jupyter.data.labels import syntax
from seshat_jupyter.data.labels import vocabulary as words
from seshat_jupyter.data.labels.calls import Call, library_result
from seshat_jupyter.data.labels.flow import MADE, PLAIN, UNKNOWN, Binding, Flow, Function, joined

Argument = tuple[Flow, ast.expr | None]

_SQL_PIVOT = r"(?is)\bpivot(_wider)?\s*(\(|\S+\s+on\b)|\bcrosstab\s*\("
_SQL_ALIAS = r"(?i)\bas\s+[\"`\[]?\w*$"
_OUTPUT_HISTORY = r"_+|_\d+|Out|_oh"


class Expressions(ABC):
    def __init__(self) -> None:
        self.scope: ChainMap[str, Binding] = ChainMap()
        self.written: set[str] = set()  # Column names that the code spells out.
        self.methods: dict[str, Flow] = {}
        self.defined_in: dict[Function, ChainMap[str, Binding]] = {}
        self.imported_as: dict[str, str] = {}
        self.stored: dict[str, Flow] = {}  # Files and SQL tables that hold made labels.
        self.outputs = UNKNOWN

    @abstractmethod
    def assign(self, target: ast.expr, flow: Flow, value: ast.expr | None) -> None: ...

    @abstractmethod
    def assign_items(self, target: ast.expr, items: ast.expr) -> None: ...

    @abstractmethod
    def invoke(
        self, function: Function, arguments: list[Argument], named: dict[str, Argument]
    ) -> Flow: ...

    @abstractmethod
    def run_text(self, source: str) -> None: ...

    def lookup(self, name: str) -> Flow:
        if binding := self.scope.get(name):
            return binding.flow
        if name in words.BUILTINS:
            return PLAIN
        return self.outputs if re.fullmatch(_OUTPUT_HISTORY, name) else UNKNOWN

    def bindings(self, node: ast.AST | None) -> list[Binding]:
        names = [name for name in syntax.roots(node) if name not in words.BUILTINS]
        for name in names:
            if name not in self.scope:
                self.scope.maps[-1][name] = Binding(self.lookup(name))
        return [self.scope[name] for name in names]

    def change(self, node: ast.AST | None, flow: Flow) -> None:
        for binding in self.bindings(node):
            binding.absorb(flow)

    def flow(self, node: ast.AST | None) -> Flow:
        if node is None:
            return PLAIN
        if rule := getattr(self, f"_{type(node).__name__.lower()}", None):
            return rule(node)  # type: ignore[no-any-return]
        return self._parts(node)

    def _parts(self, node: ast.AST) -> Flow:
        return joined([self.flow(child) for child in ast.iter_child_nodes(node)])

    def _constant(self, node: ast.Constant) -> Flow:
        if isinstance(node.value, str):
            if re.search(_SQL_PIVOT, node.value[:20_000]):
                return MADE
            if self.stored:
                return self.stored.get(_file_name(node.value), PLAIN)
        return PLAIN

    def _name(self, node: ast.Name) -> Flow:
        return self.lookup(node.id)

    def closure(self, node: Function) -> Flow:
        self.defined_in[node] = self.scope
        return Flow(functions=frozenset({node}))

    _lambda = closure

    def _compare(self, node: ast.Compare) -> Flow:
        return replace(self._parts(node), cells=False)

    def _namedexpr(self, node: ast.NamedExpr) -> Flow:
        self.assign(node.target, flow := self.flow(node.value), node.value)
        return flow

    def _list(self, node: ast.List) -> Flow:
        flow = self._parts(node)
        return flow.shaped("") if flow.shape == "table" else flow

    def _joinedstr(self, node: ast.JoinedStr) -> Flow:
        flow = PLAIN
        for before, part in zip([None, *node.values], node.values, strict=False):
            flow |= (value := self.flow(part))
            if re.search(_SQL_ALIAS, str(syntax.constant(before))[-80:]):
                flow = flow.labelled_by(value)
        return flow

    def _dict(self, node: ast.Dict) -> Flow:
        flow = joined([self.flow(value) for value in node.values])
        if flow.shape == "row":
            flow = flow.doubted()
        for key in filter(None, node.keys):
            flow = self._keyed(flow, key)
        return flow.shaped("dict")

    def _keyed(self, flow: Flow, key: ast.expr) -> Flow:
        names = self.flow(key)
        return (flow | names).labelled_by(names, syntax.fixed_part(key))

    def _listcomp(self, node: ast.ListComp | ast.DictComp) -> Flow:
        outer, self.scope = self.scope, self.scope.new_child()
        for loop in node.generators:
            self.assign_items(loop.target, loop.iter)
        if isinstance(node, ast.DictComp):
            flow = self._keyed(self.flow(node.value), node.key).shaped("dict")
        elif (flow := self.flow(node.elt)).shape == "table":
            flow = flow.shaped("")
        self.scope = outer
        return flow

    _setcomp = _generatorexp = _dictcomp = _listcomp

    def _attribute(self, node: ast.Attribute) -> Flow:
        flow = self.flow(node.value)
        if node.attr in words.SIZES:
            return PLAIN
        if node.attr in words.LABEL_ATTRIBUTES:
            return flow.labels()
        if node.attr in words.MAKERS:
            return flow | MADE
        for method in self.methods.get(node.attr, PLAIN).functions:  # It may be a property.
            flow |= self.invoke(method, [(flow, node.value)], {})
        return flow

    def _subscript(self, node: ast.Subscript) -> Flow:
        flow, selector = self.flow(node.value), self.flow(node.slice)
        if getattr(node.value, "attr", "") in ("loc", "iloc"):
            return flow.shaped(syntax.selection_shape(node.slice))
        if flow.shape == "dict":
            # A lookup by a cell value gives a stand-in for that value.
            return replace(flow, shape="", cells=flow.cells or selector.cells)
        return flow

    def _call(self, node: ast.Call) -> Flow:
        name = called_name(node)
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        receiver = self.flow(owner or node.func)
        nodes = [*node.args, *(item.value for item in node.keywords)]
        flows = {argument: self.flow(argument) for argument in nodes}
        call = Call(node, name if owner else self.imported_as.get(name, name), receiver, flows)
        own = (self.methods.get(name, PLAIN) if owner else receiver).functions
        arguments: list[Argument] = [(flows[argument], argument) for argument in node.args]
        named: dict[str, Argument] = {
            item.arg or "**": (flows[item.value], item.value) for item in node.keywords
        }
        first: list[Argument] = [(receiver, owner)] if owner else []
        result = joined([self.invoke(function, first + arguments, named) for function in own])
        if own and not owner:
            return result
        self._run_callbacks(call, owner)
        self.written.update(call.ordinary_names())
        result |= library_result(call)
        if call.name in words.SQL_RUNNERS:
            result |= self._tables_named(call)
        self._apply_effects(call, owner, result)
        return result

    def _run_callbacks(self, call: Call, owner: ast.expr | None) -> None:
        """Give each function among the arguments the flow of what it returns."""
        data = call.inputs
        if call.name in words.NAMERS:
            data = call.receiver.labels()
        given: Argument = (replace(data, functions=frozenset()), owner)
        for node, flow in call.flows.items():
            results = [self.invoke(function, [], {"**": given}) for function in flow.functions]
            call.flows[node] = joined([flow, *results])

    def _tables_named(self, call: Call) -> Flow:
        """SQL can read the person's frames by their variable names."""
        names = set(re.findall(r"\w+", " ".join(syntax.texts_in(call.node))))
        flows = [self.scope[name].flow for name in names if name in self.scope]
        flows += [self.stored[name] for name in names if name in self.stored]
        if any(isinstance(node, ast.Name) for node in call.node.args[:1]):
            flows.append(UNKNOWN)
        return Flow(joined(flows).marks, cells=True, unsure=joined(flows).unsure)

    def _apply_effects(self, call: Call, owner: ast.expr | None, result: Flow) -> None:
        node = call.node
        if call.name in words.MUTATORS or call.option("inplace") or call.option("in_place"):
            self.change(owner, result | Flow(functions=call.inputs.functions))
        elif call.name == "setattr" and node.args:
            self.change(node.args[0], result)
        elif call.name in ("exec", "run_cell_magic", "run_line_magic", "run_cell") and node.args:
            if isinstance(source := syntax.constant(node.args[-1]), str):
                self.run_text(source)
        elif call.name.startswith(words.WRITERS) and call.inputs.marks:
            for argument in call.flows:
                for text in syntax.texts_in(argument):
                    self.stored[_file_name(text)] = MADE
                if isinstance(argument, ast.Name):  # A path, a buffer or a connection.
                    self.change(argument, Flow(call.inputs.marks))


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path[-200:])[-1]
