import json

from seshat_jupyter.providers.schemas import portable_schema


def test_references_are_inlined_and_recursion_ends():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    root = {"$ref": "#/$defs/Node", "description": "Start."}
    inlined = {
        "type": "object",
        "properties": {"next": {"type": "object"}},
        "description": "Start.",
    }
    assert portable_schema({"$defs": {"Node": node}, "properties": {"root": root}}) == {
        "type": "object",
        "properties": {"root": inlined},
    }


def test_a_root_of_alternatives_becomes_an_object():
    by_id = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    by_name = {"properties": {"id": {"type": "string"}}}
    assert portable_schema({"oneOf": [by_id, by_name]}) == {
        "type": "object",
        "properties": {"id": {"anyOf": [{"type": "integer"}, {"type": "string"}]}},
    }
    assert portable_schema({"allOf": [by_id]})["required"] == ["id"]
    assert portable_schema({}) == {"type": "object", "properties": {}}


def test_references_that_double_at_each_level_stay_bounded():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    schema = {"$defs": levels, "properties": {"x": {"$ref": "#/$defs/d0"}}}
    assert len(json.dumps(portable_schema(schema))) < 20_000
