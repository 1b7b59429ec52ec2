"""Reads a function's parameters and docstring as a JSON schema, and checks arguments by it."""

import inspect
import json
import re
from collections.abc import Callable
from functools import cached_property
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Union, get_args, get_origin

from seshat_jupyter.core.errors import ConfigError, ToolError
from seshat_jupyter.core.text import shorten, unknown_name

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_SECTION = re.compile(r"^(Args|Arguments|Returns|Raises|Examples?):\s*$", re.MULTILINE)
_PARAMETER = re.compile(r"^( +)(\w+)(?: \([^)]*\))?: *(.*(?:\n\1 +.*)*)", re.MULTILINE)
_MAX_PROBLEMS = 5
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


class Signature:
    """The parameters of one tool. A first parameter typed `ToolContext` is not the model's."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name = name
        self._function = function
        self.description, self._notes = _read_docstring(inspect.getdoc(function) or name)
        parameters = list(inspect.signature(function).parameters.values())
        self.takes_context = bool(parameters) and _is_context(parameters[0].annotation)
        self._parameters = {p.name: p for p in parameters[self.takes_context :]}
        self.names = tuple(self._parameters)
        self.defaults = {
            n: p.default for n, p in self._parameters.items() if p.default is not p.empty
        }
        for parameter in self._parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigError(f"Tool {name} needs named parameters, which {parameter} is not.")

    @cached_property
    def _hints(self) -> dict[str, Any]:
        typed = inspect.signature(self._function, eval_str=True).parameters
        return {
            n: Any if p.annotation is p.empty else typed[n].annotation
            for n, p in self._parameters.items()
        }

    @cached_property
    def _adapter(self) -> "TypeAdapter[dict[str, Any]]":
        from pydantic import TypeAdapter
        from typing_extensions import TypedDict

        fields = {}
        for name, hint in self._hints.items():
            # typing caches by equality, and would hand back another tool's `str | int` for this
            # `int | str`. The marker keeps a schema the same whatever was built before it.
            optional = NotRequired[Annotated[hint, object()]]
            fields[name] = optional if name in self.defaults else hint
        return TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]

    def _plain_schema(self) -> dict[str, Any] | None:
        """Importing pydantic would be a fifth of a first answer, so simple types go without."""
        try:
            properties = {name: _plain(hint) for name, hint in self._hints.items()}
        except (LookupError, TypeError):
            return None
        required = [name for name in self.names if name not in self.defaults]
        listed = {"required": required} if required else {}
        return {"properties": properties, **listed, "type": "object"}

    def json_schema(self) -> dict[str, Any]:
        try:
            schema = self._plain_schema() or self._adapter.json_schema()
        except Exception as error:
            raise ConfigError(
                f"The parameters of tool {self._name} must have types that JSON can carry, such "
                f"as str, float or list[str]. {shorten(str(error).partition('. ')[0], 200)}."
            ) from None
        schema = _simplify(schema, schema.pop("$defs", {}), ())
        for name, described in schema["properties"].items():
            default = self._parameters[name].default
            if name in self._notes:
                described["description"] = self._notes[name]
            if isinstance(default, str | int | float) and default != "":
                described["default"] = default
        return schema

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments as their declared types, or say what is wrong with them."""
        from pydantic import ValidationError

        problems = [
            unknown_name("argument", str(name), self._parameters)
            for name in list(arguments.keys() - self._parameters.keys())[:_MAX_PROBLEMS]
        ]
        try:
            valid = self._adapter.validate_python(arguments)
        except ValidationError as error:
            for problem in error.errors(include_input=False)[:_MAX_PROBLEMS]:
                problems.append(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.")
        if problems:
            raise ToolError(f"Invalid arguments for {self._name}. {' '.join(problems)}")
        return valid


class GivenSignature:
    """The parameters of a tool that brings its own JSON schema, and takes `**arguments`."""

    def __init__(self, name: str, function: Callable[..., Any], schema: dict[str, Any]) -> None:
        self._name = name
        self._function = function
        self._schema = schema
        self.description = inspect.getdoc(function) or name
        properties = schema.get("properties")
        self.names: tuple[str, ...] = tuple(properties) if isinstance(properties, dict) else ()
        self.defaults: dict[str, Any] = {}  # Filling them in is left to the schema's owner.

    @cached_property
    def takes_context(self) -> bool:
        parameters = list(inspect.signature(self._function).parameters.values())
        return bool(parameters) and _is_context(parameters[0].annotation)

    @cached_property
    def _check(self) -> Callable[[Any], object]:
        import fastjsonschema

        try:
            return fastjsonschema.compile(
                _checkable(self._schema), _NoFetching(), use_default=False, use_formats=False
            )
        except Exception:
            # Such as a pattern that only JavaScript can read. The schema's owner checks it too.
            return lambda arguments: None

    def json_schema(self) -> dict[str, Any]:
        return self._schema

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments as JSON holds them, or say what is wrong with them."""
        try:
            valid: dict[str, Any] = json.loads(json.dumps(arguments, allow_nan=False))
            self._check(valid)
        except (TypeError, ValueError, RecursionError) as error:
            problem = shorten(re.sub(r"^data\.|^data(?= )", "", str(error)), 400)
            problem = f"They {problem}" if str(error).startswith("data ") else problem
            schema = shorten(json.dumps(self._schema, separators=(",", ":")), 1_500)
            raise ToolError(
                f"Invalid arguments for {self._name}. {problem}. Its schema: {schema}"
            ) from None
        return valid


class _NoFetching(dict[str, Any]):
    """A handler for every scheme, because fastjsonschema downloads whatever has none."""

    def __contains__(self, scheme: object) -> bool:
        return True

    def __missing__(self, scheme: str) -> Callable[[str], object]:
        return lambda uri: {}


def _checkable(node: Any) -> Any:
    """Copy a schema without remote references, and what older drafts would misread."""
    if isinstance(node, list):
        return [_checkable(item) for item in node]
    if not isinstance(node, dict):
        return node
    dropped = {"items"} if isinstance(node.get("prefixItems"), list) else set()
    if isinstance(reference := node.get("$ref"), str) and not reference.startswith("#"):
        dropped.add("$ref")
    return {key: _checkable(value) for key, value in node.items() if key not in dropped}


def _plain(hint: Any) -> dict[str, Any]:
    """Return the schema that pydantic would give, or raise LookupError."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is list:
        return {"items": _plain(parts[0]), "type": "array"}
    if origin in (Union, UnionType):
        return {"anyOf": [_plain(part) for part in sorted(parts, key=lambda p: p is NoneType)]}
    if origin is Literal and len(parts) > 1 and all(type(part) is str for part in parts):
        return {"enum": list(parts), "type": "string"}
    return {"type": _JSON_TYPES[hint]}


def _is_context(annotation: object) -> bool:
    return str(getattr(annotation, "__name__", annotation)).endswith("ToolContext")


def _read_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    description, *rest = _SECTION.split(docstring)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    listed = sections.get("Args") or sections.get("Arguments") or ""
    notes = {name: " ".join(note.split()) for _, name, note in _PARAMETER.findall(listed)}
    paragraphs = (" ".join(paragraph.split()) for paragraph in description.strip().split("\n\n"))
    return "\n".join(paragraphs), notes


def _simplify(
    schema: dict[str, Any], definitions: dict[str, Any], inside: tuple[str, ...]
) -> dict[str, Any]:
    """Inline references, which some servers reject, and drop what only costs tokens."""
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        if name in inside:
            return {"type": "object"}
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        return _simplify(definitions[name] | rest, definitions, (*inside, name))

    def nested(value: Any) -> Any:
        if isinstance(value, list):
            return [nested(item) for item in value]
        return _simplify(value, definitions, inside) if isinstance(value, dict) else value

    simple = {key: value for key, value in schema.items() if key not in ("title", "discriminator")}
    for key in simple.keys() & {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf"}:
        simple[key] = nested(simple[key])
    if "properties" in simple:
        required = simple.get("required", ())
        simple["properties"] = {
            name: nested(value) if name in required else _without_null(nested(value))
            for name, value in simple["properties"].items()
        }
    return simple


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """An optional argument can be left out, so the model need not be offered null too."""
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) != 1:
        return schema
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return {**options[0], **rest}
