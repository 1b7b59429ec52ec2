"""Tool parameters in the part of JSON Schema that every provider accepts."""

from typing import Any

_COMBINATORS = ("allOf", "anyOf", "oneOf")
# A few definitions that each use the next twice would otherwise expand without bound.
_MOST_EXPANSIONS = 500


def portable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Inline local references and make the root a plain object.

    The result may accept more than `schema` did. Calls are validated against the original.
    """
    budget = iter(range(_MOST_EXPANSIONS))

    def inline(node: Any, open_references: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, open_references) for item in node]
        if not isinstance(node, dict):
            return node
        reference = node.get("$ref")
        if not isinstance(reference, str):
            return {key: inline(value, open_references) for key, value in node.items()}
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        target = _follow(schema, reference)
        if reference in open_references or next(budget, None) is None:
            target = {"type": target["type"]} if "type" in target else {}
        return inline(target | siblings, (*open_references, reference))

    unused = ("$defs", "definitions", "$schema")
    root = inline({key: value for key, value in schema.items() if key not in unused}, ("#",))
    return _flattened(root)


def _follow(schema: dict[str, Any], reference: str) -> dict[str, Any]:
    node: Any = schema if reference.startswith("#") else None
    for name in reference.split("/")[1:]:
        key = name.replace("~1", "/").replace("~0", "~")
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _flattened(root: dict[str, Any]) -> dict[str, Any]:
    properties = dict(root.get("properties") or {})
    required = list(root.get("required") or ())
    for combinator in _COMBINATORS:
        for branch in root.get(combinator) or ():
            flat = _flattened(branch if isinstance(branch, dict) else {})
            for name, value in flat["properties"].items():
                if properties.setdefault(name, value) != value and combinator != "allOf":
                    properties[name] = {"anyOf": [properties[name], value]}
            if combinator == "allOf":
                required += [name for name in flat.get("required", ()) if name not in required]
    flat = {key: value for key, value in root.items() if key not in _COMBINATORS}
    flat |= {"type": "object", "properties": properties}
    return flat | {"required": required} if required else flat
