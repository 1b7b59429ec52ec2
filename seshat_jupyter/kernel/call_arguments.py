"""Evaluates the arguments of an `%agent_call`, and fits Python's values to a tool's parameters."""

import ast
import datetime
import os
from collections.abc import Mapping
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.runtime.execution.failures import describe_failure

# By family, the parameters whose text names a live variable or a part of one.
_REFERENCES = {
    "math": ("variable", "variables", "other", "by", "operands", "cash_flows", "values"),
    "agents": ("variables",),
}


def evaluate_arguments(text: str, tool: Tool, namespace: dict[str, Any]) -> dict[str, object]:
    """`text` starts at the opening bracket."""
    names = tool.signature.names

    def collect(*values: object, **named: object) -> dict[str, object]:
        if len(values) > len(names) or named.keys() & set(names[: len(values)]):
            raise ConfigError(f"Too many arguments. They are: {', '.join(names) or 'none'}.")
        return dict(zip(names, values, strict=False)) | named

    try:
        tree = ast.parse(f"_collect{text}", mode="eval")
        if not isinstance(call := tree.body, ast.Call) or not isinstance(call.func, ast.Name):
            raise ConfigError("Write one call, with nothing after it.")
        given = eval(compile(tree, "<arguments>", "eval"), namespace, {"_collect": collect})
        unpacks = any(isinstance(node, ast.Starred) for node in call.args)
        nodes = {} if unpacks else dict(zip(names, call.args, strict=False))
        nodes |= {word.arg: word.value for word in call.keywords if word.arg}
        for name in given.keys() & nodes.keys():
            if name in _REFERENCES.get(tool.family, ()) or tool.name == "inspect_variable":
                given[name] = _by_reference(given[name], nodes[name], tool, namespace)
        schemas = tool.schema.parameters.get("properties", {})
        return {name: _fitted(value, schemas.get(name)) for name, value in given.items()}
    except ConfigError:
        raise
    except Exception as error:
        failure = describe_failure(error)
        raise ConfigError(f"The arguments failed. {failure.kind}: {failure.message}") from None


def _by_reference(value: Any, node: ast.expr, tool: Tool, namespace: dict[str, Any]) -> object:
    """Put `"df.p"` for the column `df.p`. The tool then reads it where it is."""
    if isinstance(value, str) or value is None:
        return value
    if tool.family == "agents" and isinstance(node, ast.List) and len(node.elts) == len(value):
        pairs = zip(value, node.elts, strict=True)
        return [_by_reference(item, part, tool, namespace) for item, part in pairs]
    if tool.family == "agents" and isinstance(value, list) and all(type(v) is str for v in value):
        return value
    if tool.family == "math" and kind_of(value) in ("scalar", "mapping"):
        return value
    return _reference(node, namespace) or value


def _reference(node: ast.expr, namespace: dict[str, Any]) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name) if start := _reference(owner, namespace):
            return f"{start}.{name}"
        case ast.Subscript(owner, ast.Constant() | ast.Name() as part):
            start = _reference(owner, namespace)
            key = part.value if isinstance(part, ast.Constant) else namespace.get(part.id)
            return f"{start}[{key!r}]" if start and type(key) in (str, int) else None
    return None


def _fitted(value: Any, schema: object) -> object:
    options = schema.get("anyOf", [schema]) if isinstance(schema, Mapping) else []
    takes = {o["type"]: o for o in options if isinstance(o, Mapping) and type(o.get("type")) is str}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if library_of(value) == "numpy" and not getattr(value, "ndim", 1):
        value = value.item()
    if "array" in takes and kind_of(value) in ("series", "array", "index"):
        value = value.tolist() if hasattr(value, "tolist") else list(value)
    if "array" in takes and isinstance(value, list | tuple):
        return [_fitted(item, takes["array"].get("items")) for item in value]
    if takes.keys() - {"null"} == {"string"} and isinstance(value, int | datetime.date):
        return value if isinstance(value, bool) else str(value)
    return value
