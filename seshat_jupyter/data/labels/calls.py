"""What a call into a library does to labels."""

import ast
import re
from dataclasses import dataclass, replace

from seshat_jupyter.data.labels import vocabulary as words
from seshat_jupyter.data.labels.flow import ANY_LABEL, MADE, PLAIN, Flow, joined
from seshat_jupyter.data.labels.syntax import constant, fixed_part, keyword, written_names

_KEEP_SHAPE = ("table", "row", "rows or row")


@dataclass(frozen=True)
class Call:
    """A call, with the flows of its receiver (or function) and of its arguments."""

    node: ast.Call
    name: str
    receiver: Flow
    flows: dict[ast.expr, Flow]

    @property
    def inputs(self) -> Flow:
        return joined([self.receiver, *self.flows.values()])

    def option(self, name: str) -> object:
        return constant(keyword(self.node, name))

    def naming_arguments(self) -> list[ast.expr]:
        """Return the arguments that become labels."""
        names = words.NAMING_KEYWORDS | ({"columns"} if self.name in words.TAKE_COLUMNS else set())
        found = [item.value for item in self.node.keywords if item.arg in names]
        arguments = self.node.args
        if self.name in words.NAMERS:
            position = words.NAMERS[self.name]
            found += arguments if position is None else arguments[position : position + 1]
        elif self.name == "reindex" and self.option("axis") in (1, "columns"):
            found += arguments
        elif self.name in words.CONSTRUCTORS:
            found += arguments[1:3]
            if self.name == "Series" and len(arguments) > 1:
                found = [*found, arguments[0]]
        return found

    def ordinary_names(self) -> list[str]:
        """Return the column names that this call spells out."""
        names = [name for node in self.naming_arguments() for name in written_names(node)]
        if self.name in ("assign", "agg", "with_columns", "select", "mutate"):
            names += [item.arg for item in self.node.keywords if item.arg]
        if self.name in words.CONSTRUCTORS and self.node.args:
            keys = getattr(self.node.args[0], "keys", [])
            names += [name for key in keys for name in written_names(key)]
        if self.name in words.TAKE_COLUMN_NAMES and not self.inputs.marks:
            places = ("index", "columns", "values", "on", "by", "id_vars")
            for node in [*self.node.args, *(keyword(self.node, place) for place in places)]:
                names += written_names(node.slice if isinstance(node, ast.Subscript) else node)
        return names


def library_result(call: Call) -> Flow:
    if call.name in words.SIZES:
        return PLAIN
    if call.name in words.LABEL_ATTRIBUTES or (call.name, call.receiver.shape) == ("keys", "dict"):
        return call.receiver.labels()
    result = _reshaped(call, replace(call.inputs, functions=frozenset()))
    for node in call.naming_arguments():
        if result.marks and call.name in ("rename", "rename_columns", "set_axis", "toDF"):
            result = result.marked()  # The new labels need not contain the old marks.
        result = result.labelled_by(call.flows[node], fixed_part(node))
    if call.name in words.MAKERS:
        result = result.marked(_made_marks(call))
    if call.name in words.UNPREDICTABLE:
        result = replace(result, cells=True, unsure=True)
    return result


def _reshaped(call: Call, result: Flow) -> Flow:
    name = call.name
    turns_rows = name in ("to_frame", "DataFrame") or (
        (name == "reset_index" and not call.option("drop"))
        or (name == "concat" and call.option("axis") in (1, "columns"))
    )
    if turns_rows and result.shape in ("row", "rows or row"):
        is_row = result.shape == "row" or name == "to_frame"
        return (result.marked() if is_row else result.doubted()).shaped("table")
    if name in words.READERS:
        return Flow(result.marks, cells=True, shape="table")
    if name in words.CONSTRUCTORS:
        return _constructed(call, result)
    if name in ("iterrows", "xs", "squeeze"):
        return result.shaped("row" if name == "iterrows" else "rows or row")
    if name in ("dict", "OrderedDict", "defaultdict", "to_dict"):
        return _mapping(call, result)
    if name == "apply" and re.search("value_counts|Series", ast.unparse(call.node)):
        return result | MADE
    shape = call.inputs.shape if name == "concat" else call.receiver.shape
    return result.shaped(shape if shape in _KEEP_SHAPE else "")


def _constructed(call: Call, result: Flow) -> Flow:
    first = call.node.args[0] if call.node.args else None
    data = call.flows[first] if first else PLAIN
    if data.cells and data.shape not in ("table", "dict") and not call.naming_arguments():
        result = result.doubted()
        # Each series in a list becomes a row, and its index the labels.
        if isinstance(first, ast.List | ast.ListComp) and "value_counts" in ast.unparse(first):
            result = result.marked()
    return Flow(result.marks, True, result.unsure, "table")


def _mapping(call: Call, result: Flow) -> Flow:
    first = call.node.args[0] if call.node.args else None
    if call.name == "to_dict":
        keeps_columns = (constant(first) or call.option("orient")) in ("records", "list")
        return (result if keeps_columns else result.marked()).shaped("dict")
    if first is not None and call.flows[first].shape != "dict":
        result = result.labelled_by(call.flows[first])
    return result.shaped("dict")


def _made_marks(call: Call) -> frozenset[str]:
    """Dummies of named columns start with those names, so the other labels are untouched."""
    node = keyword(call.node, "columns")
    if call.name == "to_dummies" and call.node.args:
        node = call.node.args[0]
    names = list(written_names(node))
    is_whole = len(names) == len(getattr(node, "elts", [node]))
    is_renamed = any(keyword(call.node, name) for name in ("prefix", "prefix_sep", "separator"))
    data = call.node.args[0] if call.name == "get_dummies" and call.node.args else None
    may_be_series = data is not None and not isinstance(data, ast.Name)
    if "dummies" in call.name and is_whole and not is_renamed and not may_be_series:
        return frozenset(f"{name}_" for name in names) or ANY_LABEL
    return ANY_LABEL
