"""Messages as plain lists, in which two versions' readings of one log can be compared."""

import hashlib

_FIELDS = ("text", "id", "call_id", "name", "arguments", "malformed", "is_error", "media_type")


def transcript(messages):
    return [[message.role, *map(_block, message.blocks)] for message in messages]


def _block(block):
    facts = {"type": type(block).__name__}
    facts |= {name: value for name in _FIELDS if (value := getattr(block, name, None))}
    if data := getattr(block, "data", None):
        facts["sha256"] = hashlib.sha256(data.encode()).hexdigest()
    if native := getattr(block, "native", None):
        facts["native"] = [native.origin, native.data]
    if images := getattr(block, "images", None):
        facts["images"] = list(map(_block, images))
    if tools := getattr(block, "tools", None):
        facts["tools"] = [[tool.name, tool.description, tool.parameters] for tool in tools]
    return facts
