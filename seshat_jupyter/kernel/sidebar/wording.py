"""Errors about a model name the magic that mends them. A form has its own fields for that."""

import re

_EXAMPLE = re.compile(r"`%agent_model \w+:([\w-]+)`")
_MAGIC = re.compile(r"with `?%agent_model(?: --key)?`?")


def pointing_to(place: str, text: str) -> str:
    return _MAGIC.sub(place, _EXAMPLE.sub(r"\1", text))
