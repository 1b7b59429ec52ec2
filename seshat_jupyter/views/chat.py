"""Turns events, and the log of a resumed conversation, into the sidebar's items."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from seshat_jupyter.core import events
from seshat_jupyter.core.approval import ApprovalRequest, Question
from seshat_jupyter.core.messages import QUESTION_LABEL, CallResult, Image, Message, Text, ToolCall
from seshat_jupyter.core.numbers import SENT_BACK, Number, from_the_log, remark_on
from seshat_jupyter.core.results import CallRecord, CallStatus, Preview, Response, ToolResult
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.store.log import Entry
from seshat_jupyter.views import cards, turn_status
from seshat_jupyter.views.ask_cards import approval_card, question_card
from seshat_jupyter.views.html import Bundle
from seshat_jupyter.views.marks import marked
from seshat_jupyter.views.transcript import Transcript

Json = dict[str, Any]


class ChatView:
    """An event listener for one turn or call. `ids` are the items that it made."""

    def __init__(self, transcript: Transcript, render: Callable[[object], Bundle]) -> None:
        self.ids: list[int] = []
        self.prompt: Json = {}
        self._transcript = transcript
        self._render = render
        self._open: dict[str, int] = {}
        self._running: dict[str, tuple[cards.Card, str]] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TextChunk(text):
                self._stream("answer", text)
            case events.ReasoningChunk(text):
                self._stream("reasoning", text)
            case events.TurnStarted(prompt):
                self.add("prompt", **{"text": prompt} | self.prompt)
            case events.ReplyEnded(text, numbers):
                self._settle(text, numbers)
            case events.Retrying():
                self._settle("")
                self.add("notice", text=turn_status.retrying(event))
            case events.Output(text, None, numbers):
                self.add("answer", **_answer(text, numbers))
            case events.Output(_, asset):
                self._show(asset)
            case events.Notice(text, level):
                self.add("notice", text=text, level=level)
            case events.TurnEnded(response):
                self._end_turn(response)
            case _:
                self._show_work(event)

    def _show_work(self, event: events.Event) -> None:
        match event:
            case events.Progress(label):
                self._place(f"progress {label}", "progress", **asdict(cards.meter(event)))
            case events.ToolStarted(call, preview):
                self._start_call(call, preview)
            case events.ToolProgress(call_id, text):
                self._add_live_output(call_id, text)
            case events.ToolEnded(record):
                self._end_call(record)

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

    def _settle(self, text: str | None, numbers: Sequence[Number] = ()) -> None:
        """End the reply with exactly `text`, or with None as far as it came."""
        if id := self._open.pop("reasoning", None):
            self._transcript.change(id, streaming=False)
        if text is not None and text.strip():
            self._place("answer", "answer", **_answer(text, numbers))
        if (id := self._open.pop("answer", None)) and text is not None and not text.strip():
            self._transcript.drop(id)
        elif id:
            self._transcript.change(id, streaming=False)

    def _show(self, value: object) -> None:
        self.add("output", output=_display(self._render(value)))

    def _start_call(self, call: ToolCall, preview: Preview) -> None:
        if cards.is_silent(call.name, "running"):
            return
        card = cards.card(call.name, preview, "running")
        self._running[call.id] = (card, "")
        self._place(call.id, "tool", **asdict(card))

    def _add_live_output(self, call_id: str, text: str) -> None:
        if call_id in self._running:
            card, output = self._running[call_id]
            output = (output + text)[-cards.LIVE_CHARACTERS :]
            self._running[call_id] = (card, output)
            self._transcript.change_later(
                self._open[call_id], lambda: asdict(card.with_live_output(output))
            )

    def _end_call(self, record: CallRecord) -> None:
        if cards.is_silent(record.call.name, record.status):
            return
        ended = cards.finished(record, "output_and_error")
        card = asdict(ended.card)
        id = self._place(record.call.id, "tool", **card)
        self._transcript.change_later(id, lambda: card)  # In place of live output not yet sent.
        del self._open[record.call.id]
        self._running.pop(record.call.id, None)
        for item in _below_card(ended):
            self.add(**item)
        if record.result.view is not None:
            self._show(record.result.view)

    def _end_turn(self, response: Response) -> None:
        self._settle(None)
        if response.stop_reason != "end_turn":
            level = "error" if response.stop_reason == "error" else "warning"
            self.add("notice", text=response.detail, level=level)
        if footer := turn_status.footer(response):
            self.add("footer", text=footer)


def _answer(text: str, numbers: Sequence[Number]) -> Json:
    return {"text": text} | ({"marked": marked(text, numbers).as_json()} if numbers else {})


def _display(data: Bundle) -> Json:
    return {"output_type": "display_data", "data": data, "metadata": {}}


def _below_card(ended: cards.Finished) -> Iterator[Json]:
    if ended.outcome:
        yield {"kind": "outcome", **asdict(ended.outcome)}
    if ended.changes:
        yield {"kind": "changes", "lines": list(map(asdict, ended.changes))}


def ask_item(asked: ApprovalRequest | Question) -> Json:
    if isinstance(asked, Question):
        return {"kind": "question", **asdict(question_card(asked))}
    return {"kind": "approval", **asdict(approval_card(asked))}


def logged_items(entries: Iterable[Entry], tools: Registry) -> list[Json]:
    """Rebuild items from the log, oldest first. It holds what the model saw, so no tables."""
    items: list[Json] = []
    calls: dict[str, ToolCall] = {}
    before_reply = 0
    for entry in entries:
        if (message := entry.message) is None:
            continue
        if entry.kind == "prompt":
            text = entry.data.get("words") or _typed(message, entry.data.get("prompt", ""))
            items.append({"kind": "prompt", "text": text})
            for image in (block for block in message.blocks if isinstance(block, Image)):
                items.append({"kind": "output", "output": _display({image.media_type: image.data})})
        elif entry.kind == "reply":
            calls = {call.id: call for call in message.calls}
            before_reply = len(items)
            items += _logged_answer(message.text, from_the_log(entry.data, message.text))
        elif entry.kind == "note" and message.text.startswith(SENT_BACK):
            del items[before_reply:]
        elif entry.kind == "result":
            for block in message.blocks:
                if isinstance(block, CallResult) and (call := calls.get(block.call_id)):
                    items += _logged_call(call, block, entry.data.get("status", "done"), tools)
    return items


def _logged_answer(text: str, numbers: Sequence[Number]) -> Iterator[Json]:
    if text.strip():
        yield {"kind": "answer", **_answer(text, numbers)}
    if remark := remark_on(numbers):
        yield {"kind": "notice", "text": remark}


def _typed(message: Message, title: str) -> str:
    last = next((block.text for block in reversed(message.blocks) if isinstance(block, Text)), "")
    return last if title.startswith(QUESTION_LABEL) else last.removeprefix(QUESTION_LABEL)


def _logged_call(
    call: ToolCall, result: CallResult, status: CallStatus, tools: Registry
) -> Iterator[Json]:
    if cards.is_silent(call.name, status):
        return
    try:
        preview = tools.named(call.name).show(call.arguments)
    except Exception:  # The tool is gone, or the call was never valid.
        preview = Preview(json.dumps(call.arguments, indent=2, ensure_ascii=False))
    record = CallRecord(call, preview, status, ToolResult(result.text, result.is_error))
    ended = cards.finished(record, "nothing")
    yield {"kind": "tool", **asdict(ended.card)}
    yield from _below_card(ended)
    for image in result.images:
        yield {"kind": "output", "output": _display({image.media_type: image.data})}
