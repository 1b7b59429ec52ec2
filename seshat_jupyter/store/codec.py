"""Messages as JSON, for the session log. Images are files beside it, named by their hash."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any, cast, get_args

from seshat_jupyter.core.messages import (
    Block,
    CallResult,
    Image,
    Message,
    Native,
    Reason,
    Reasoning,
    ReasonKind,
    Text,
    ToolCall,
    ToolsAdded,
    ToolSchema,
    Usage,
)
from seshat_jupyter.core.results import CallStatus
from seshat_jupyter.system.atomic_write import write_atomically

Json = dict[str, Any]
Redact = Callable[[Any], Any]

_REQUIRED: dict[str, Json] = {
    "call": {"tool": str, "status": str, "by": str},
    "compaction": {"keep": int},
    "end": {"model": str, "stop_reason": str, "spent": dict},
    "tools_withdrawn": {"names": list},
}
_OPTIONAL: Json = {"prompt": str, "clip": int | None, "stays": list, "undone": int}
_OPTIONAL |= {"words": str, "suggested_by": str}


def encode_message(message: Message, images: Path, redact: Redact) -> Json:
    """The person's side was redacted on its way in. Signed provider data is never altered."""
    return {"role": message.role, "blocks": [_encode(b, images, redact) for b in message.blocks]}


def _encode(block: Block, images: Path, redact: Redact) -> Json:
    match block:
        case Text(text, native, lists_variables):
            marks = {"lists_variables": True} if lists_variables else {}
            return {"type": "text", "text": redact(text), **marks, **_native(native)}
        case Reasoning(text, native):
            return {"type": "reasoning", "text": redact(text), **_native(native)}
        case ToolCall(id, name, arguments, malformed, native):
            call = {"id": id, "name": name, "arguments": redact(arguments)}
            return {"type": "call", **call, "malformed": redact(malformed), **_native(native)}
        case CallResult(call_id, text, is_error, shown, reason):
            result = {"call_id": call_id, "text": text, "is_error": is_error}
            result |= {"reason": [reason.kind, reason.variable]} if reason else {}
            return {"type": "result", **result, "images": [_save(i, images) for i in shown]}
        case ToolsAdded(tools):
            listed = [[tool.name, tool.description, tool.parameters] for tool in tools]
            return {"type": "tools", "tools": listed}
        case Image():
            return _save(block, images)


def _native(native: Native | None) -> Json:
    return {"native": {"origin": native.origin, "data": native.data}} if native else {}


def _save(image: Image, images: Path) -> Json:
    content = base64.b64decode(image.data)
    name = hashlib.sha256(content).hexdigest()
    if not (images / name).exists():
        write_atomically(images / name, content)
    return {"type": "image", "media_type": image.media_type, "sha256": name}


def check_data(kind: str, data: Json) -> Json:
    """Refuse an entry's data if a conversation could not be rebuilt or shown from it."""
    types = _REQUIRED.get(kind, {}) | (_REQUIRED["call"] if "tool" in data else {})
    types |= {name: _OPTIONAL[name] for name in data.keys() & _OPTIONAL}
    if not all(isinstance(data[name], wanted) for name, wanted in types.items()):
        raise ValueError("a value of the wrong type")
    if data.get("status", "done") not in get_args(CallStatus):
        raise ValueError("unknown status")
    for name in data.keys() & {"usage", "spent"}:
        *tokens, cost = astuple(Usage(**data[name]))
        if not all(0 <= amount < 10**18 for amount in (*tokens, 0 if cost is None else cost)):
            raise ValueError("impossible usage")
    return data


def decode_message(stored: Json, images: Path) -> Message:
    if stored["role"] not in ("user", "assistant"):
        raise ValueError("unknown role")
    return Message(stored["role"], tuple(_decode(block, images) for block in stored["blocks"]))


def _decode(stored: Json, images: Path) -> Block:
    native = _decode_native(stored["native"]) if "native" in stored else None
    match stored:
        case {"type": "text", "text": str(text)}:
            return Text(text, native, stored.get("lists_variables") is True)
        case {"type": "reasoning", "text": str(text)}:
            return Reasoning(text, native)
        case {"type": "call", "id": str(id), "name": str(name), "arguments": dict(arguments)}:
            return ToolCall(id, name, arguments, stored["malformed"], native)
        case {"type": "result", "call_id": str(call_id), "text": str(text)}:
            shown = (_decode(image, images) for image in stored["images"])
            found = tuple(image for image in shown if isinstance(image, Image))
            reason = _decode_reason(stored.get("reason"))
            return CallResult(call_id, text, bool(stored["is_error"]), found, reason)
        case {"type": "tools", "tools": list(tools)}:
            return ToolsAdded(tuple(map(_decode_tool, tools)))
        case {"type": "image", "sha256": str(name)} if re.fullmatch("[0-9a-f]{64}", name):
            if not (images / name).is_file():
                return Text("[An image is missing here.]")
            content = base64.b64encode((images / name).read_bytes()).decode()
            return Image(stored["media_type"], content)
    raise ValueError("unknown block")


def _decode_reason(stored: object) -> Reason | None:
    match stored:
        case [kind, str(variable)] if kind in get_args(ReasonKind):
            return Reason(cast(ReasonKind, kind), variable)
    return None


def _decode_native(stored: object) -> Native:
    match stored:
        case {"origin": str(origin), "data": dict(data)}:
            return Native(origin, data)
    raise ValueError("malformed provider data")


def _decode_tool(stored: object) -> ToolSchema:
    match stored:
        case [str(name), str(description), dict(parameters)]:
            return ToolSchema(name, description, parameters)
    raise ValueError("malformed tool")
