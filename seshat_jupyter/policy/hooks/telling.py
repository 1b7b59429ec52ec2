"""One run of a hook: the call as that hook is told it, and its rewrites back in our terms."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from seshat_jupyter.policy.hooks.equivalents import Equivalent
from seshat_jupyter.policy.hooks.protocol import HookCall, HookFailure, envelope, restore

_MODES = {
    "accept_edits": "acceptEdits",
    "auto": "auto",
    "bypass": "bypassPermissions",
    "never": "dontAsk",
}
# Claude Code's tools have this label, and a hook may add one to what it rewrites.
_LABEL = "description"
_TEXT_FIELDS = ("stdout", "file", "content", "result", "text")


@dataclass(frozen=True)
class Telling:
    """`name` is the tool of Claude Code's that the hook is told of, or None for our own."""

    call: HookCall
    equivalent: Equivalent
    name: str | None
    may_allow: bool

    @property
    def tool_input(self) -> dict[str, Any]:
        """It has the fields of both. Where they share a name, the hook gets the one it expects."""
        ours, theirs = self.call.arguments, self.equivalent.fields
        if self.name is None:
            added = {key: value for key, value in theirs.items() if key not in ours}
            return ours | added if added else ours
        if self.name == "MultiEdit":
            edit = {key: theirs.get(key, "") for key in ("old_string", "new_string")}
            theirs = theirs | {"edits": [edit]}
        return ours | theirs

    def message(self, response: dict[str, Any] | None) -> dict[str, Any]:
        call = replace(self.call, arguments=self.tool_input)
        if self.name is not None:
            mode = "plan" if call.plan_mode else _MODES.get(call.permission_mode, "default")
            call = replace(call, tool=self.name, permission_mode=mode)
        return envelope(call, response and self._response(response))

    def _response(self, response: dict[str, Any]) -> dict[str, Any]:
        text, path = response["text"], self.equivalent.path
        if self.name is None:
            return response
        if self.name == "Bash":
            return response | {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        if self.name == "Read":
            return response | {"type": "text", "file": {"filePath": path, "content": text}}
        if self.equivalent.writes:
            return response | {"filePath": path, "success": not response["is_error"]}
        return response | {"result": text}

    def arguments_from(self, rewritten: dict[str, Any]) -> dict[str, Any] | None:
        """Return our arguments after a hook's rewrite, or None if it changed nothing."""
        shown, ours, sources = self.tool_input, self.call.arguments, self.equivalent.sources
        if (new := restore(rewritten, shown)) is shown:
            return None
        changed = {k: v for k, v in new.items() if k not in shown or v is not shown[k]}
        theirs = {key for key in shown if key not in ours or shown[key] is not ours[key]}
        # Claude Code's hooks do not know our other arguments, so leaving one out keeps it.
        only_ours = ours.keys() - self.equivalent.fields.keys()
        in_their_terms = self.name or (new.keys() & theirs and not new.keys() & only_ours)
        kept = ours if in_their_terms else {}
        arguments = kept | {key: ours[key] for key in new if key in ours}
        for key, value in changed.items():
            if key in sources:
                arguments[sources[key]] = value
            elif key == "timeout" and key in theirs:
                arguments[key] = value / 1_000
            elif key == "notebook_path" and key in ours:
                arguments[key] = value
            elif key in theirs:
                wanted = json.dumps(value, default=repr)
                raise HookFailure(f"set {key}, which {self.call.tool} cannot take, to {wanted}")
            elif key != _LABEL or key in ours or self.name is None:
                arguments[key] = value
        same = arguments.keys() == ours.keys() and all(arguments[key] is ours[key] for key in ours)
        return None if same else arguments


def text_of(output: object, before: str) -> str:
    """Read a result that a hook has replaced, in the shape of any of Claude Code's tools."""
    if isinstance(output, str):
        return output
    if isinstance(output, list):
        return "\n".join(text_of(block, before) for block in output)
    if isinstance(output, Mapping):
        # A hook may change one copy of the text, and hand the others back as they were.
        texts = [text_of(output[key], before) for key in _TEXT_FIELDS if key in output]
        if texts:
            text = next((text for text in texts if text != before), before)
            return "\n".join(filter(None, (text, str(output.get("stderr") or ""))))
    return json.dumps(output, ensure_ascii=False, default=repr)
