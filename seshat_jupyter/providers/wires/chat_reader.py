"""Replies in the Chat Completions format."""

import json
from dataclasses import dataclass, field
from typing import Any

from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import Block, Reasoning, Text, Usage
from seshat_jupyter.providers.encoded_messages import Json
from seshat_jupyter.providers.faults import Fault, fault_from_json
from seshat_jupyter.providers.wires.reader import Reader, joined, number, tool_call
from seshat_jupyter.providers.wires.think_tags import OPENING, ThinkTags, split_unopened


@dataclass(slots=True)
class _Call:
    id: str
    index: Any
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    def is_followed_by(self, name: str, arguments: str) -> bool:
        """Tell a second call from more of this one, for servers whose ids and indexes do not."""
        if not self.name or name != self.name:
            return bool(self.name)
        if not (arguments.startswith("{") and self.arguments and self.arguments[-1][-1] == "}"):
            return False
        try:
            json.loads("".join(self.arguments))
        except ValueError:
            return False
        return True


class ChatReader(Reader):
    def __init__(self, origin: str, emit: Emit, *, reports_cost: bool = False) -> None:
        super().__init__(origin, emit)
        self._reports_cost = reports_cost
        self._finished = False
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._thought: list[str] = []
        self._tags = ThinkTags(
            lambda text: self._thought.append(self.show_reasoning(text)),
            lambda text: self._text.append(self.show_text(text)),
        )
        self._details: list[Json] = []
        self._calls: list[_Call] = []
        self._by_id: dict[str, _Call] = {}
        self._by_index: dict[Any, _Call] = {}
        self._loose_extra: Json = {}

    def read(self, event: Json) -> None:
        if usage := event.get("usage"):
            self._read_usage(usage)
        for choice in event.get("choices") or ():
            # `message` comes from a server that ignores the request to stream.
            if delta := choice.get("delta") or choice.get("message"):
                self._read_delta(delta)
            if reason := choice.get("finish_reason"):
                if reason in ("error", "insufficient_system_resource"):
                    raise fault_from_json(choice.get("error") or f"finish reason {reason}")
                self._finished = True
                self._tags.flush()
                self.read_finish(reason)

    def read_done(self) -> None:
        self._tags.flush()
        if not (self._finished or self._text or self._calls):
            raise Fault("cut")
        self.ended = True

    def is_complete(self) -> bool:
        return self.ended or self._finished

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if self._reasoning or self._details:
            details = [_whole_detail(detail) for detail in self._details]
            data: Json = {"details": details} if details else {"field": self._reasoning_field}
            blocks.append(Reasoning(joined(self._reasoning), self.native(data)))
        thought, text = self._thought_and_answer()
        if thought.strip():  # With no native data, it is never sent back.
            blocks.append(Reasoning(thought.strip()))
        if text:
            blocks.append(Text(text))
        if self._calls and not self._calls[0].extra:
            self._calls[0].extra = self._loose_extra
        for call in self._calls:
            arguments = "".join(call.arguments)
            blocks.append(tool_call(call.id, call.name, arguments, self.native(call.extra)))
        return blocks

    def _thought_and_answer(self) -> tuple[str, str]:
        self._tags.flush()
        thought, text = joined(self._thought), joined(self._text)
        if self._tags.place == "inside" and not (self.finish or self._calls):
            return "", OPENING + thought + text  # It never closed, so the answer is in there.
        return (thought, text) if thought or self._reasoning else split_unopened(text)

    def _read_delta(self, delta: Json) -> None:
        if len(delta) == 1 and (text := delta.get("content")):
            self._tags.feed(text)
            return
        for name in ("reasoning_content", "reasoning"):
            if text := delta.get(name):
                self._reasoning_field = name
                self._reasoning.append(self.show_reasoning(text))
                break
        if text := delta.get("content"):
            self._tags.feed(text)
        if text := delta.get("refusal"):
            self._text.append(self.show_text(text))
            self.finish = "refusal"
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        for fragment in delta.get("tool_calls") or ():
            self._read_call(fragment)
        if extra := delta.get("extra_content"):
            self._loose_extra = {"extra_content": extra}

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams a reasoning block in pieces and wants it back whole."""
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        last = self._details[-1] if self._details else {}
        if not (key and all(last.get(k) == detail.get(k) for k in ("type", "index"))):
            last = {"pieces": (key, [])}
            self._details.append(last)
        last.update({name: value for name, value in detail.items() if value or name not in last})
        if key:
            last["pieces"][1].append(detail.get(key) or "")

    def _read_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call_id, index = fragment.get("id") or "", fragment.get("index")
        name, arguments = function.get("name") or "", function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        extra = {key: fragment[key] for key in ("extra_content",) if fragment.get(key)}
        call = self._continued(call_id, index, name, arguments)
        if call is None:
            if not (call_id or name or arguments):
                self._loose_extra = extra or self._loose_extra
                return
            call = self._by_id[call_id] = self._by_index[index] = _Call(call_id, index)
            self._calls.append(call)
        call.name = call.name or name
        call.extra |= extra
        if arguments:
            call.arguments.append(arguments)

    def _continued(self, call_id: str, index: Any, name: str, arguments: str) -> _Call | None:
        """Return the call that a fragment adds to, or None if it starts one."""
        if call_id:
            call = self._by_id.get(call_id)
        elif index is not None and (name or index in self._by_index):
            call = self._by_index.get(index)
        else:
            call = self._calls[-1] if self._calls else None
        if call and name:
            moved = index is not None and index != call.index
            if moved or call.is_followed_by(name, arguments):
                return None
        return call

    def _read_usage(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        prompt = number(usage.get("prompt_tokens"))
        # Gemini counts thinking in the total only.
        rest = number(usage.get("total_tokens")) - prompt if prompt else 0
        self.usage = Usage(
            prompt,
            max(number(usage.get("completion_tokens")), rest),
            number(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
            number(details.get("cache_write_tokens")),
        )
        cost = usage.get("cost")
        if self._reports_cost and isinstance(cost, int | float) and 0 <= cost < 10**6:
            self.cost = float(cost)


def _whole_detail(detail: Json) -> Json:
    key, pieces = detail["pieces"]
    whole = {name: value for name, value in detail.items() if name != "pieces"}
    return whole | {key: joined(pieces)} if key else whole
