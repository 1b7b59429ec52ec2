"""Reading code to learn which variables it mentions, and how.

Everything that is mentioned gets saved and compared. How it is used only decides what is said
about objects that cannot be compared, such as generators.
"""

import ast
import dis
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import lru_cache
from types import CodeType

from seshat_jupyter.analysis.mutation import ARRAY_WRITES, CONTAINER_EDITS
from seshat_jupyter.analysis.syntax import parse_or_none

_WORD = re.compile(r"[^\W\d]\w*")
_LONGEST_TEXT = 100_000
_OPEN_NAMES = {"globals", "locals", "eval", "exec", "get_ipython", "__main__"}
_OPEN_ATTRIBUTES = {"get_ipython", "user_ns", "f_globals", "f_locals", "__globals__", "__main__"}
_LOOKING = {"print", "display", "len", "repr", "str", "type", "id", "isinstance", "dir", "help"}
_FACTS = {"shape", "dtype", "dtypes", "ndim", "size", "nbytes", "name", "closed", "columns"}
_READING = re.compile(
    r"(get|is|has|to|as|list|predict|score|describe|summary|show)(_\w+)?"
    r"|head|tail|info|keys|values|items|copy|count|sum|mean|median|std|var|min|max|any|all|item"
    r"|transform|inverse_transform|decision_function|savefig|tolist|numpy|sel|isel|conf_int"
    r"|getvalue|tell|explain|schema"
)
_LEADING_INSIDE = re.compile(r"get(_\w+)?|values|items|keys|copy|to_numpy")
_CONFIGURING = re.compile(
    r"(re)?set_(option|theme|style|context|palette|config|printoptions|tbl_\w+)|seterr"
    r"|filterwarnings|simplefilter|chdir|putenv|use|rc|basicConfig|manual_seed|set_seed"
)


class Use(Flag):
    LOOK = auto()
    METHOD = auto()  # A method that only reads, going by its name.
    PASS = auto()  # An argument of such a method.
    EDIT = auto()  # An item or attribute of the object itself is set.
    ANY = auto()


@dataclass
class Usage:
    """What a step's code, and the functions that it can call, mention.

    Attributes:
        everything: The code can get at variables that it does not name.
        unknown: There is no code to read.
        handles: The attributes that are read or set, and not called.
        stores: The code may write into an array.
        configured: Names whose settings are changed, should they turn out to be modules.
    """

    names: dict[str, Use] = field(default_factory=dict)
    words: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)
    configured: set[str] = field(default_factory=set)
    everything: bool = False
    unknown: bool = False
    stores: bool = False
    handles: set[str] = field(default_factory=set)

    def quoted_names(self) -> set[str]:
        return {word for text in self.texts for word in _WORD.findall(text[:_LONGEST_TEXT])}

    def include(self, code: CodeType) -> Iterable[str]:
        """Add what a function mentions, and return the globals that it reads."""
        names, words, texts = _read_function(code)
        self.stores = True
        self.words |= words
        self.texts += texts
        self.everything |= bool(names & _OPEN_NAMES or words & _OPEN_ATTRIBUTES)
        self.everything |= "__main__" in texts
        return sorted(names)


@lru_cache(maxsize=1024)
def _read_function(code: CodeType) -> tuple[set[str], set[str], list[str]]:
    loads = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    names = {step.argval for step in dis.get_instructions(code) if step.opname in loads}
    words = set(code.co_names)
    texts = [constant for constant in code.co_consts if type(constant) is str]
    for constant in code.co_consts:
        if type(constant) is CodeType:
            inner = _read_function(constant)
            names, words, texts = names | inner[0], words | inner[1], texts + inner[2]
    return names - {"locals"}, words, texts


def read_code(code: str | None, defined: Container[str]) -> Usage:
    if code is None:
        return Usage(everything=True, unknown=True)
    if (tree := parse_or_none(code)) is None:
        return Usage(texts=[code], words=set(_WORD.findall(code)), everything=True)
    return _Reader(tree, defined).usage


class _Reader:
    def __init__(self, tree: ast.AST, defined: Container[str]) -> None:
        self.usage = usage = Usage()
        self.looking = {name for name in _LOOKING if name == "display" or name not in defined}
        nodes = list(ast.walk(tree))
        self.parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        for node in nodes:
            if isinstance(node, ast.Name):
                self._name(node)
            elif isinstance(node, ast.Attribute):
                usage.words.add(node.attr)
                if getattr(self.parents[node], "func", None) is not node:
                    usage.handles.add(node.attr)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                usage.texts.append(node.value)
            elif isinstance(node, ast.alias | ast.ImportFrom):
                usage.words.add(getattr(node, "name", None) or getattr(node, "module", None) or "")
        usage.stores = any(map(_stores, nodes)) or any(map(ARRAY_WRITES.fullmatch, usage.words))
        usage.everything |= bool(usage.words & _OPEN_ATTRIBUTES) or "__main__" in usage.texts

    def _name(self, node: ast.Name) -> None:
        parent = self.parents[node]
        if not isinstance(node.ctx, ast.Load) and not isinstance(parent, ast.AugAssign):
            return
        usage = self.usage
        usage.words.add(node.id)
        usage.names[node.id] = usage.names.get(node.id, Use.LOOK) | self._use(node)
        is_bare_vars = node.id == "vars" and not getattr(parent, "args", None)
        usage.everything |= node.id in _OPEN_NAMES or is_bare_vars

    def _use(self, name: ast.Name) -> Use:
        """Follow `name.a[0].b()` outwards to what is done with it."""
        node: ast.AST = name
        use, depth = Use.LOOK, 0
        while True:
            parent = self.parents[node]
            if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node:
                if not isinstance(parent.ctx, ast.Load):
                    self.usage.configured.add(name.id)
                    is_plain = depth == 0 and not isinstance(self.parents[parent], ast.AugAssign)
                    return Use.EDIT if is_plain else Use.ANY
                depth += 1
            elif isinstance(parent, ast.Call) and parent.func is node:
                method = node.attr if isinstance(node, ast.Attribute) else ""
                edits = CONTAINER_EDITS.fullmatch(method)
                if _CONFIGURING.fullmatch(method) or (edits and depth > 1):
                    self.usage.configured.add(name.id)
                if not _only_reads(parent):
                    return Use.EDIT | Use.METHOD if edits and depth == 1 else Use.ANY
                use |= Use.METHOD
                if not _LEADING_INSIDE.fullmatch(method):
                    return use
            else:
                return use | self._use_of_result(node, parent)
            node = parent

    def _use_of_result(self, node: ast.AST, parent: ast.AST) -> Use:
        if isinstance(node, ast.Attribute) and node.attr in _FACTS:
            return Use.LOOK
        while isinstance(parent, ast.Tuple):
            parent = self.parents[parent]
        if isinstance(parent, ast.Expr | ast.FormattedValue | ast.BinOp | ast.UnaryOp | ast.If):
            return Use.LOOK
        if isinstance(parent, ast.Compare | ast.Subscript):
            return Use.PASS
        if isinstance(parent, ast.Call):
            if isinstance(parent.func, ast.Name) and parent.func.id in self.looking:
                return Use.LOOK
            if _only_reads(parent):
                return Use.PASS
        return Use.ANY


def _stores(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.AugAssign) or (isinstance(node, ast.keyword) and node.arg == "out")


def _only_reads(call: ast.Call) -> bool:
    if any(keyword.arg in ("inplace", "out") for keyword in call.keywords):
        return False
    return isinstance(call.func, ast.Attribute) and bool(_READING.fullmatch(call.func.attr))
