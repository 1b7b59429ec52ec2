"""Reads the line of an `%agent_call` without running it."""

import ast
import re
from dataclasses import dataclass

from seshat_jupyter.analysis.flags import leading_flags, variable_name
from seshat_jupyter.analysis.syntax import parse_or_none
from seshat_jupyter.core.errors import ConfigError

# What follows the name is left to Python's parser, which knows where a comment starts.
CALL = re.compile(r"([\w-]+)\s*(?:(\(.*\).*)|#.*)?", re.DOTALL)
# The tools that run code in the namespace, with the parameters that may be given by position.
RUNS_CODE = {
    "run_python": ("code", "scratch", "replace"),
    "sql_query": ("query", "connection", "name"),
    "load_table": (
        *("path", "name", "sheet", "date_order"),
        *("decimal", "separator", "encoding", "header_row"),
    ),
}


@dataclass(frozen=True)
class WrittenCall:
    """`target` is the name after `--to`, and `node` holds the arguments."""

    line: str
    tool: str
    target: str | None
    node: ast.Call

    @property
    def arguments(self) -> dict[str, ast.expr] | None:
        """Those of a tool that runs code, by name. None if they cannot be told apart."""
        names, node = RUNS_CODE.get(self.tool, ()), self.node
        found = dict(zip(names, node.args, strict=False))
        found |= {word.arg: word.value for word in node.keywords if word.arg in names}
        unpacks = any(isinstance(argument, ast.Starred) for argument in node.args)
        return None if unpacks or len(found) < len(node.args) + len(node.keywords) else found

    def text(self, name: str) -> str | None:
        """Return an argument if it is a plain string."""
        match (self.arguments or {}).get(name):
            case ast.Constant(str(value)):
                return value
        return None

    def likeness(self) -> str:
        """Return code that reads and binds the same names as the call."""
        lines = [ast.unparse(ast.Call(ast.Name("print"), self.node.args, self.node.keywords))]
        if self.tool in ("load_table", "sql_query") and (name := self.text("name")):
            lines += [self.text("connection") or "import pandas as pd", f"{name} = None"]
        elif self.tool in RUNS_CODE and self.tool != "sql_query":
            lines.append(self.text("code") or "exec('')")
        return "\n".join(lines + [f"{self.target} = None"] * bool(self.target))


def read_call(line: str) -> WrittenCall | None:
    """Return None for a line that the magic would refuse."""
    try:
        flags, text = leading_flags("agent_call", line)
        target = variable_name(flags)
    except ConfigError:
        return None
    if written := CALL.fullmatch(text):
        match parse_or_none(f"call{written[2] or '()'}"):
            case ast.Module([ast.Expr(ast.Call(ast.Name()) as node)]):
                return WrittenCall(line.strip(), written[1], target, node)
    return None


def result_name(magic: str, line: str) -> str | None:
    """Return the name after `--to` on the line of any of our magics."""
    try:
        return variable_name(leading_flags(magic, line)[0])
    except ConfigError:
        return None
