"""The names of methods and functions that usually change an object in place.

A name is only a hint. Whether something did change is learned by comparing it.
"""

import ast
import re

from seshat_jupyter.analysis.syntax import called_name

CONTAINER_EDITS = re.compile(r"append|extend|insert|add|update|remove|clear|sort|reverse")
ARRAY_WRITES = re.compile(r"fill|sort|put|putmask|place|copyto|shuffle|fill_diagonal|at")
_OTHERS = re.compile(
    r"(partial_)?fit\w*|train\w*|compile|(load|set)_\w+|(add|append|pop|execute)\w*"
    r"|discard|setdefault|optimize|solve|step|run|next"
)


def mutates(node: ast.AST) -> bool:
    """Tell whether a node is a call that seems to change its receiver or an argument."""
    if not isinstance(node, ast.Call):
        return False
    name = called_name(node)
    is_listed = any(names.fullmatch(name) for names in (CONTAINER_EDITS, ARRAY_WRITES, _OTHERS))
    return is_listed or any(keyword.arg == "inplace" for keyword in node.keywords)
