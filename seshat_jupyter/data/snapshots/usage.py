"""Reading code to learn what it can reach, so that the rest need not be saved.

Whether anything changed is never judged from here: all that is in reach is compared.
"""

import ast
import dis
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

from seshat_jupyter.analysis.syntax import parse_or_none

_WORD = re.compile(r"[^\W\d]\w*")
_LONGEST_TEXT = 100_000
_OPEN_NAMES = {"globals", "locals", "eval", "exec", "get_ipython", "__main__"}
_OPEN_ATTRIBUTES = {"get_ipython", "user_ns", "f_globals", "f_locals", "__globals__", "__main__"}
_LOOKING = {"print", "display", "len", "repr", "str", "type", "id", "isinstance", "dir", "help"}


@dataclass
class Usage:
    """What a step's code, and the functions that it can call, mention.

    Attributes:
        names: For each variable, whether more is done with it than printing it or the like.
        assigned: The attributes that are set or deleted.
        handles: The attributes that are read or set, and not called.
        everything: The code can get at variables that it does not name.
        unknown: There is no code to read.
        stores: The code assigns to an item, or has an operation write its result in place.
    """

    names: dict[str, bool] = field(default_factory=dict)
    words: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)
    assigned: set[str] = field(default_factory=set)
    handles: set[str] = field(default_factory=set)
    everything: bool = False
    unknown: bool = False
    stores: bool = False

    def quoted_names(self) -> set[str]:
        return {word for text in self.texts for word in _WORD.findall(text[:_LONGEST_TEXT])}

    def include(self, code: CodeType, in_notebook: bool) -> Iterable[str]:
        """Add what a function mentions, and return the globals that it reads."""
        found = _read_function(code)
        self.stores |= found.stores
        self.words |= found.words
        self.texts += found.texts
        self.assigned |= found.assigned
        self.everything |= in_notebook and not _OPEN_NAMES.isdisjoint(found.names)
        self.everything |= bool(found.words & _OPEN_ATTRIBUTES) or "__main__" in found.texts
        return found.names


def _nested(code: CodeType) -> list[CodeType]:
    found = [code]
    for outer in found:
        found += [constant for constant in outer.co_consts if type(constant) is CodeType]
    return found


@lru_cache(maxsize=4096)
def _read_function(code: CodeType) -> Usage:
    usage = Usage()
    for inner in _nested(code):
        usage.words.update(word for name in inner.co_names for word in name.split("."))
        usage.texts += [constant for constant in inner.co_consts if type(constant) is str]
        for step in dis.get_instructions(inner):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                usage.names[step.argval] = True
            elif step.opname in ("STORE_ATTR", "DELETE_ATTR"):
                usage.assigned.add(step.argval)
            usage.stores |= step.opname in ("STORE_SUBSCR", "STORE_SLICE")
    usage.names.pop("locals", None)
    return usage


def read_code(code: str | None, defined: Container[str]) -> Usage:
    if code is None:
        return Usage(everything=True, unknown=True, stores=True)
    if (tree := parse_or_none(code)) is None:
        return Usage(texts=[code], words=set(_WORD.findall(code)), everything=True, stores=True)
    usage = Usage()
    looking = {name for name in _LOOKING if name == "display" or name not in defined}
    for parent in ast.walk(tree):
        usage.stores |= _stores(parent)
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Name):
                _note_name(usage, node, parent, looking)
            else:
                _note_words(usage, node, parent)
    usage.everything |= bool(usage.words & _OPEN_ATTRIBUTES) or "__main__" in usage.texts
    if usage.words & {"setattr", "delattr"}:
        usage.assigned |= usage.quoted_names()
    return usage


def _note_name(usage: Usage, node: ast.Name, parent: ast.AST, looking: set[str]) -> None:
    if not isinstance(node.ctx, ast.Load) and not isinstance(parent, ast.AugAssign):
        return
    is_shown = isinstance(parent, ast.Expr | ast.FormattedValue) or (
        isinstance(parent, ast.Call) and getattr(parent.func, "id", None) in looking
    )
    usage.words.add(node.id)
    usage.names[node.id] = usage.names.get(node.id, False) or not is_shown
    is_bare_vars = node.id == "vars" and not getattr(parent, "args", None)
    usage.everything |= node.id in _OPEN_NAMES or is_bare_vars


def _note_words(usage: Usage, node: ast.AST, parent: ast.AST) -> None:
    if isinstance(node, ast.Attribute):
        usage.words.add(node.attr)
        if getattr(parent, "func", None) is not node:
            usage.handles.add(node.attr)
        if not isinstance(node.ctx, ast.Load):
            usage.assigned.add(node.attr)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        usage.texts.append(node.value)
    elif isinstance(node, ast.alias):
        usage.words.update(node.name.split("."))
    elif isinstance(node, ast.ImportFrom):
        usage.words.update((node.module or "").split("."))


def _stores(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.AugAssign) or (isinstance(node, ast.keyword) and node.arg == "out")
