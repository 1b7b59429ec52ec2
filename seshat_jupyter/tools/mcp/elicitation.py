"""Puts a server's request for input to the person. The model neither sees nor answers it."""

import math
from typing import Any
from urllib.parse import urlsplit

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.text import clip, shorten
from seshat_jupyter.runtime.tool_context import TurnContext

Json = dict[str, Any]

MAX_FIELDS = 30
MAX_MESSAGE = 2_000
ATTEMPTS = 3
CANCELLED: Json = {"action": "cancel"}

_DECLINE, _SKIP = "Decline", "Leave it out"
# Nothing else is compiled: a reference would be downloaded, and a pattern may never end.
_CHECKED = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_FORMATS = ("email", "uri", "date", "date-time")


class _UnansweredError(Exception):
    """The message ends a sentence about the request."""


async def elicit(context: TurnContext, server: str, request: Any) -> Json:
    """Return the protocol's answer: accept with the content, decline, or cancel."""
    heading = f"The MCP server {server} asks: {clip(context.redact(request.message), MAX_MESSAGE)}"
    try:
        if request.mode == "url":
            return await _visit(context, heading, request.url)
        return await _fill(context, heading, server, request.requested_schema)
    except _UnansweredError as error:
        context.warn_once(f"The MCP server {server} asked for input, but {error}.")
        return CANCELLED


async def _ask(context: TurnContext, text: str, *choices: str) -> str:
    answer = await context.ask(Question(text, choices, free_text=not choices))
    if answer is None:
        raise _UnansweredError("nobody is there to answer")
    if choices and answer not in choices:
        raise _UnansweredError("the answer was none of the choices")
    return answer


async def _visit(context: TurnContext, heading: str, url: str) -> Json:
    if not url.lower().startswith(("https://", "http://")) or len(url) > 8_000:
        raise _UnansweredError("its link is no web address")
    try:
        host = (urlsplit(url).hostname or "").encode("idna").decode()  # Shows look-alike letters.
    except ValueError:
        raise _UnansweredError("its link is no web address") from None
    text = f"{heading}\nIf you trust {host}, open this page in your browser:\n{url}"
    return {
        "action": "accept" if await _ask(context, text, "Done", _DECLINE) == "Done" else "decline"
    }


async def _fill(context: TurnContext, heading: str, server: str, schema: Json) -> Json:
    fields, required = schema.get("properties") or {}, schema.get("required") or ()
    if not isinstance(fields, dict) or not all(isinstance(f, dict) for f in fields.values()):
        raise _UnansweredError("its form is malformed")
    if len(fields) > MAX_FIELDS:
        raise _UnansweredError(f"its form has more than {MAX_FIELDS} fields")
    content: Json = {}
    choice = await _ask(context, heading, "Answer" if fields else "Accept", _DECLINE)
    while choice in ("Answer", "Change"):
        given = {n: await _field(context, n, field, n in required) for n, field in fields.items()}
        content = {name: value for name, value in given.items() if value is not None}
        lines = "".join(f"\n{shorten(name, 80)}: {value}" for name, value in content.items())
        choice = await _ask(context, f"Send this to {server}?{lines}", "Send", "Change", _DECLINE)
    return {"action": "decline"} if choice == _DECLINE else {"action": "accept", "content": content}


async def _field(context: TurnContext, name: str, field: Json, required: bool) -> object:
    """None leaves it out."""
    parts = (field.get("title") or name, field.get("description"))
    label = context.redact(": ".join(shorten(str(part), 300) for part in parts if part))
    problem = ""
    for _ in range(ATTEMPTS):
        try:
            value = await _value(context, problem + label, field, required)
            if value is not None:
                _check(field, value)
            return value
        except ValueError as error:
            problem = f"That {error}.\n"
    raise _UnansweredError(f"no answer fitted {shorten(name, 80)}")


async def _value(context: TurnContext, label: str, field: Json, required: bool) -> object:
    kind, default = field.get("type", "string"), field.get("default")
    if kind == "array":
        several = _options(field.get("items"))
        if not 0 < len(several) <= MAX_FIELDS:
            raise _UnansweredError(f"a list in its form needs 1 to {MAX_FIELDS} choices")
        chosen = [
            value
            for title, value in several.items()
            if await _ask(context, f"{label}\nInclude {title}?", "Yes", "No") == "Yes"
        ]
        return chosen if chosen or required else None
    if options := {"Yes": True, "No": False} if kind == "boolean" else _options(field):
        options |= {} if required else {_SKIP: None}
        return options[await _ask(context, label, *options)]
    if kind not in ("string", "number", "integer"):
        raise _UnansweredError("its form has a kind of field that MCP does not allow")
    # No choices here: in a terminal, a typed 1 would pick the first of them.
    hint = " (optional)" * (not required)
    hint = hint if default is None else f" (if empty, {shorten(str(default), 80)})"
    if not (typed := (await _ask(context, label + hint)).strip()):
        if required and default is None:
            raise ValueError("is required")
        return default
    return typed if kind == "string" else _number(typed, whole=kind == "integer")


def _options(field: object) -> Json:
    """Values by what the person reads."""
    if not isinstance(field, dict):
        return {}
    values = field.get("enum") or ()
    titles = dict(enumerate(field.get("enumNames") or ()))
    pairs = [(titles.get(place, value), value) for place, value in enumerate(values)]
    for option in field.get("oneOf") or field.get("anyOf") or ():
        if isinstance(option, dict) and "const" in option:
            pairs.append((option.get("title") or option["const"], option["const"]))
    options: Json = {}
    for place, (title, value) in enumerate(pairs, 1):
        shown = shorten(str(title), 120)
        options[f"{shown} ({place})" if shown in options or shown == _SKIP else shown] = value
    return options


def _number(typed: str, whole: bool) -> float:
    for read in (int,) if whole else (int, float):
        try:
            if math.isfinite(number := read(typed)):
                return number
        except (ValueError, OverflowError):
            continue
    raise ValueError(f"must be a {'whole ' * whole}number")


def _check(field: Json, value: object) -> None:
    import fastjsonschema

    schema = {key: field[key] for key in _CHECKED if isinstance(field.get(key), int | float)}
    schema |= {"format": field["format"]} if field.get("format") in _FORMATS else {}
    try:
        fastjsonschema.validate(schema, value)
    except fastjsonschema.JsonSchemaException as error:
        raise ValueError(str(error).removeprefix("data ")) from None
