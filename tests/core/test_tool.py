import json
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from pydantic import Field

from seshat_jupyter import Client, ConfigError, ToolContext, ToolError, tool
from seshat_jupyter.tools import builtin_tools


@dataclass
class Node:
    title: str
    children: "list[Node] | None" = None


@tool(read_only=True)
def churn(
    context: ToolContext,
    segment: Literal["new", "old"],
    months: Annotated[int, Field(ge=1)] = 3,
    tree: Node | None = None,
) -> float:
    """Return the churn
    of a segment.

    Args:
        segment: Which customers,
            by age: new or old.
        months (int): How far back.

    Returns:
        A share.
    """
    return 0.25


def test_the_schema_comes_from_types_and_docstring():
    assert churn.schema.description == "Return the churn of a segment."
    assert churn.schema.parameters == {
        "type": "object",
        "required": ["segment"],
        "properties": {
            "segment": {
                "enum": ["new", "old"],
                "type": "string",
                "description": "Which customers, by age: new or old.",
            },
            "months": {
                "type": "integer",
                "minimum": 1,
                "default": 3,
                "description": "How far back.",
            },
            "tree": {
                "type": "object",
                "required": ["title"],
                "properties": {
                    "title": {"type": "string"},
                    "children": {"type": "array", "items": {"type": "object"}},
                },
            },
        },
    }


def test_arguments_become_their_declared_types():
    valid = churn.signature.validate({"segment": "new", "months": "2", "tree": {"title": "t"}})
    assert valid == {"segment": "new", "months": 2, "tree": Node("t")}
    with pytest.raises(ToolError, match="months: Input should be greater"):
        churn.signature.validate({"segment": "new", "months": 0})


def test_a_tool_is_still_a_function_and_its_level_follows_read_only():
    assert churn(None, "new") == 0.25
    assert (churn.level, tool(name="write")(lambda: None).level) == ("safe", "caution")


def test_a_function_that_cannot_be_a_tool_is_refused_when_registered():
    def opaque(value: ToolError): ...
    def starred(*values): ...

    with Client() as client:
        for function, cause in [
            (opaque, "types that JSON can carry"),
            (starred, "named parameters"),
            (lambda: 1, "Pass name="),
        ]:
            with pytest.raises(ConfigError, match=cause):
                client.register_tool(function)
    with pytest.raises(ConfigError, match="Did you mean dangerous"):
        tool(level="danger")


def test_a_schema_does_not_depend_on_those_built_before_it():
    def first(value: float | bytes = 0.0): ...

    def second(value: bytes | float = 0.0): ...

    options = [tool(f).schema.parameters["properties"]["value"]["anyOf"] for f in (first, second)]
    assert options[0] == options[1][::-1]


def test_schemas_made_without_pydantic_are_the_ones_that_it_would_make():
    made = {t.name: (t.signature._plain_schema(), t.signature) for t in builtin_tools()}
    plain = {name: pair for name, pair in made.items() if pair[0]}
    assert {"run_python", "load_table", "notebook_read", "read_file"} <= plain.keys()
    for name, (schema, signature) in plain.items():
        theirs = signature._adapter.json_schema()
        for described in (theirs, *theirs["properties"].values()):
            described.pop("title")
        assert json.dumps(schema) == json.dumps(theirs), name
