"""Tells a model that cannot see images that its charts were drawn."""

import re
from dataclasses import replace

from seshat_jupyter.core.messages import Reason
from seshat_jupyter.core.results import CallRecord, ToolResult
from seshat_jupyter.core.text import count
from seshat_jupyter.runtime.loop.extension import Extension

_FIGURE_REPR = re.compile(r"(?m)^\[?<(Figure size|Axes|matplotlib\.).*>\]?$")


class UnseenImages(Extension):
    def after_call(self, record: CallRecord, told: ToolResult) -> ToolResult:
        if not told.images:
            return told
        # Left with only a figure's repr, a model concludes that the plot went wrong.
        rest = _FIGURE_REPR.sub("", told.text).strip()
        drawn = f"Done: {count(len(told.images), 'chart')} drawn and shown to the user."
        reason = told.reason if rest or told.is_error else Reason("only_charts")
        return replace(told, text=f"{rest}\n{drawn}".lstrip(), images=(), reason=reason)
