"""Turns events, and the log of a resumed conversation, into the sidebar's items."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from seshat_jupyter.core import events
from seshat_jupyter.core.approval import ApprovalRequest, Question
from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall
from seshat_jupyter.core.results import Preview
from seshat_jupyter.core.text import clip, shorten
from seshat_jupyter.runtime.execution.capture import as_seen
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.store.log import Entry
from seshat_jupyter.views import cards
from seshat_jupyter.views.html import Bundle, visible
from seshat_jupyter.views.terminal import editable_text
from seshat_jupyter.views.transcript import Transcript

Json = dict[str, Any]

_LIVE_CHARACTERS = 2_000


class ChatView:
    """An event listener for one turn or call. `ids` are the items that it made."""

    def __init__(self, transcript: Transcript, render: Callable[[object], Bundle]) -> None:
        self.ids: list[int] = []
        self.prompt: Json = {}
        self._transcript = transcript
        self._render = render
        self._open: dict[str, int] = {}
        self._output: dict[str, str] = {}

    def __call__(self, event: events.Event) -> None:
        if handler := getattr(self, f"_on_{event.type.replace('.', '_')}", None):
            handler(event)

    def add(self, kind: str, **fields: object) -> int:
        self.ids.append(self._transcript.add(kind, **fields))
        return self.ids[-1]

    def _place(self, name: str, kind: str, /, **fields: object) -> int:
        if name in self._open:
            self._transcript.change(self._open[name], **fields)
        else:
            self._open[name] = self.add(kind, **fields)
        return self._open[name]

    def _stream(self, kind: str, text: str) -> None:
        id = self._open.get(kind) or self._place(kind, kind, text="", streaming=True)
        self._transcript.append(id, text)

    def _settle(self, text: str | None) -> None:
        """End the reply with exactly `text`, or with None as far as it came."""
        if id := self._open.pop("reasoning", None):
            self._transcript.change(id, streaming=False)
        if text is not None and text.strip():
            self._place("answer", "answer", text=text)
        if (id := self._open.pop("answer", None)) and text is not None and not text.strip():
            self._transcript.drop(id)
        elif id:
            self._transcript.change(id, streaming=False)

    def _show(self, value: object) -> None:
        self.add("output", output=_display(self._render(value)))

    def _on_turn_started(self, event: events.TurnStarted) -> None:
        self.add("prompt", **{"text": event.prompt} | self.prompt)

    def _on_response_chunk(self, event: events.TextChunk) -> None:
        self._stream("answer", event.text)

    def _on_response_reasoning(self, event: events.ReasoningChunk) -> None:
        self._stream("reasoning", event.text)

    def _on_response_completed(self, event: events.ReplyEnded) -> None:
        self._settle(event.text)

    def _on_request_retrying(self, event: events.Retrying) -> None:
        self._settle("")
        self.add("notice", text=f"{event.reason} Trying again in {event.delay:.1f} s…")

    def _on_response_output(self, event: events.Output) -> None:
        if event.asset is None:
            self.add("answer", text=event.text)
        else:
            self._show(event.asset)

    def _on_notice(self, event: events.Notice) -> None:
        self.add("notice", text=event.text, level=event.level)

    def _on_progress(self, event: events.Progress) -> None:
        text, total = cards.progress(event)["text/plain"], None if event.finished else event.total
        self._place(f"progress {event.label}", "progress", text=text, done=event.done, total=total)

    def _on_tool_started(self, event: events.ToolStarted) -> None:
        if cards.is_silent(event.call.name, "running"):
            return
        self._place(event.call.id, "tool", **_card(event.call.name, event.preview, "running"))

    def _on_tool_progress(self, event: events.ToolProgress) -> None:
        if id := self._open.get(call := event.call_id):
            self._output[call] = text = (self._output.get(call, "") + event.text)[
                -_LIVE_CHARACTERS:
            ]
            self._transcript.change_later(id, lambda: {"result": as_seen(text)})

    def _on_tool_completed(self, event: events.ToolEnded) -> None:
        record, result = event.record, event.record.result
        if cards.is_silent(record.call.name, record.status):
            return
        ran = record.status in ("done", "failed", "interrupted")
        # A step of code has already shown its output and its error.
        text = "" if result.remark is not None else cards.left_to_show(result, False)
        card = _card(record.call.name, record.preview, record.status)
        id = self._place(record.call.id, "tool", **card)
        done = {"result": text, "detail": cards.duration(record.seconds) if ran else ""}
        self._transcript.change_later(id, lambda: done)
        del self._open[record.call.id]
        self._output.pop(record.call.id, None)
        if result.changes or result.warnings:
            self.add("changes", lines=result.changes, warnings=result.warnings)
        if result.view is not None:
            self._show(result.view)

    def _on_turn_completed(self, event: events.TurnEnded) -> None:
        self._settle(None)
        if (response := event.response).stop_reason != "end_turn":
            level = "error" if response.stop_reason == "error" else "warning"
            self.add("notice", text=response.detail, level=level)
        if response.usage.total_tokens:
            self.add("footer", text=cards.footer(response)["text/plain"])


def _display(data: Bundle) -> Json:
    return {"output_type": "display_data", "data": data, "metadata": {}}


def _card(name: str, preview: Preview, status: str) -> Json:
    return {
        "name": visible(shorten(name, 80)),
        "status": status,
        "label": cards.STATUSES[status][0],
        "code": "" if preview.text == "{}" else visible(preview.text),
        "language": preview.language,
    }


def ask_item(asked: ApprovalRequest | Question) -> Json:
    if isinstance(asked, Question):
        free = asked.free_text or not asked.choices
        return {
            "kind": "question",
            "text": visible(asked.text),
            "choices": asked.choices,
            "free": free,
        }
    return _card(asked.tool, asked.preview, "waiting") | {
        "kind": "approval",
        "choices": ("Accept", "Reject")
        if asked.preview.language == "diff"
        else cards.yes_and_no(asked),
        "reason": visible(asked.reason),
        "onceOnly": asked.once_only,
        "editable": editable_text(asked),
    }


def logged_items(entries: Iterable[Entry], tools: Registry) -> list[Json]:
    """Rebuild items from the log, oldest first. It holds what the model saw, so no tables."""
    items: list[Json] = []
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        if (message := entry.message) is None:
            continue
        if entry.kind == "prompt":
            items.append({"kind": "prompt", "text": _typed(message, entry.data.get("prompt", ""))})
        elif entry.kind == "reply":
            calls = {call.id: call for call in message.calls}
            items += [{"kind": "answer", "text": message.text}] if message.text.strip() else []
        elif entry.kind == "result":
            for block in message.blocks:
                if isinstance(block, CallResult) and (call := calls.get(block.call_id)):
                    items += _logged_call(call, block, entry.data.get("status", "done"), tools)
    return items


def _typed(message: Message, title: str) -> str:
    last = next((block.text for block in reversed(message.blocks) if isinstance(block, Text)), "")
    return last if title.startswith("Question: ") else last.removeprefix("Question: ")


def _logged_call(
    call: ToolCall, result: CallResult, status: str, tools: Registry
) -> Iterator[Json]:
    if cards.is_silent(call.name, status):
        return
    try:
        card = _card(call.name, tools.named(call.name).show(call.arguments), status)
    except Exception:  # The tool is gone, or the call was never valid.
        preview = Preview(json.dumps(call.arguments, indent=2, ensure_ascii=False))
        card = _card(call.name, preview, status)
    text = clip(result.text, cards.SHOWN_RESULT_CHARACTERS)
    yield {"kind": "tool", **card, "result": text}
    for image in result.images:
        yield {"kind": "output", "output": _display({image.media_type: image.data})}
