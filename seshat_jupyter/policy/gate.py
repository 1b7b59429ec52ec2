"""Decides whether a call runs, asks or is denied."""

from dataclasses import dataclass
from typing import Literal

from seshat_jupyter.core.settings import Mode
from seshat_jupyter.core.tool import Tool


@dataclass(frozen=True, slots=True)
class Verdict:
    """What to do with a call. `by` names what decided, and `reason` explains an ask or denial."""

    action: Literal["allow", "ask", "deny"]
    by: str = ""
    reason: str = ""


def judge(tool: Tool, mode: Mode, granted: bool) -> Verdict:
    if tool.level == "safe":
        return Verdict("allow", "its safe level")
    if mode == "bypass":
        return Verdict("allow", "bypass mode")
    if granted:
        return Verdict("allow", "your earlier grant")
    if mode == "never":
        return Verdict("deny", "never mode", "it needs approval, and the permission mode is never")
    return Verdict("ask")
