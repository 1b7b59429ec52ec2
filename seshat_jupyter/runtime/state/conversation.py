"""The history that the model sees, derived from entries that are only ever added."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from seshat_jupyter.core.messages import (
    Block,
    CallResult,
    Image,
    Message,
    Text,
    ToolsAdded,
    ToolSchema,
    Usage,
)
from seshat_jupyter.core.text import TOKENS_PER_IMAGE, clip, estimate_tokens
from seshat_jupyter.store.log import Entry, SessionLog

NOT_RUN = "Not run: the turn ended before this call."

_IMAGE_REMOVED = "[An image was removed, because the model could not take it.]"
_RESULT_LOST = "Interrupted: the kernel stopped, and the result of this call is unknown."


class Conversation:
    """Entries form a tree. `messages` is what the path from its root to `head` amounts to.

    Attributes:
        kinds: The kinds of entry that it has, on any branch.
        usage: All that was spent, on undone turns too.
        tokens: The size of `messages`: as the provider last counted it, plus estimates since.
        counted: Whether `tokens` rests on such a count, which includes system prompt and tools.
        protections: The latest that were recorded, on any branch: undo loosens nothing.
        notices: What the person has yet to be told about this conversation.
    """

    def __init__(self, id: str, log: SessionLog | None, entries: Iterable[Entry] = ()) -> None:
        self.id = id
        self.log = log
        self.entries: dict[int, Entry] = {}
        self.kinds: set[str] = set()
        self.head: int | None = None
        self.messages: list[Message] = []
        self.usage = Usage()
        self.tokens = 0
        self.counted = False
        self.protections: dict[str, Any] = {}
        self.notices: list[str] = []
        self._unwritten: list[Entry] = []
        for entry in entries:
            if entry.parent is not None and entry.parent not in self.entries:
                # Its parent's line was damaged. Taking `head` could bring an undone turn back.
                earlier = (id for id in self.entries if id < (entry.parent or 0))
                entry = entry._replace(parent=max(earlier, default=None))
            if entry.id not in self.entries:
                self._record(entry)
        self._next_id = max(self.entries, default=0) + 1
        self.is_resumed = self._worth_saving = bool(self.entries)
        self._rebuild()

    def add(self, kind: str, message: Message | None = None, **data: Any) -> None:
        self._apply(self._append(self.head, kind, message, data))

    def add_note(self, text: str) -> None:
        self.add("note", Message("user", (Text(text),)))

    def rewind(self, head: int | None, **data: Any) -> None:
        self._append(head, "rewind", None, data)
        self._rebuild()

    def drop_images(self) -> bool:
        """Remove every image, and say whether there was one."""
        found = any(_without_images(m) is not m for m in self.messages)
        if found:
            self.add("images_dropped")
        return found

    def path(self) -> Iterator[Entry]:
        """Yield the entries that count now, newest first."""
        at = self.head
        while at is not None:
            yield (entry := self.entries[at])
            at = entry.parent

    def added_tools(self) -> list[ToolSchema]:
        blocks = (block for message in self.messages for block in message.blocks)
        return [tool for block in blocks if isinstance(block, ToolsAdded) for tool in block.tools]

    def holds_values(self) -> bool:
        """Whether any of it, undone or not, was made without schema privacy."""
        return any(entry.data.get("schema_only") is False for entry in self.entries.values())

    def close(self) -> None:
        if self.log:
            self.log.close()
            self.log = None

    def _append(
        self, parent: int | None, kind: str, message: Message | None, data: dict[str, Any]
    ) -> Entry:
        entry = Entry(self._next_id, parent, kind, message, data)
        self._next_id += 1
        self._record(entry)
        # A notebook that only replays kept code leaves no log behind.
        if self.log:
            self._unwritten.append(entry)
        if self._worth_saving or kind == "prompt":
            self.save()
        return entry

    def save(self) -> None:
        """Write it down from now on."""
        self._worth_saving = True
        try:
            while self.log and self._unwritten:
                self.log.append(self._unwritten.pop(0))
        except OSError as error:
            self.notices.append(f"This conversation is no longer being saved: {error}")
            self.close()

    def _record(self, entry: Entry) -> None:
        self.entries[entry.id] = entry
        self.kinds.add(entry.kind)
        self.head = entry.id
        if entry.kind == "protections":
            self.protections = entry.data
        if "usage" in entry.data:
            self.usage += Usage(**entry.data["usage"])

    def _apply(self, entry: Entry) -> None:
        messages, message = self.messages, entry.message
        if entry.kind == "images_dropped":
            self._replace(map(_without_images, messages))
        elif entry.kind == "tools_withdrawn":
            self._replace(_without_tools(message, entry.data["names"]) for message in messages)
        elif entry.kind == "compaction":
            start = max(0, len(messages) - entry.data["keep"])
            if 0 < start < len(messages) and messages[start - 1].calls:
                start -= 1  # Damaged lines have shifted the cut to between a call and its result.
            kept = messages[start:]
            shrunk = [_with_short_results(m, entry.data.get("clip")) for m in kept]
            self._replace([message, *shrunk] if message else shrunk)
        elif message:
            counted = Usage(**entry.data.get("usage", {})).total_tokens
            self.tokens = counted or self.tokens + size_of(message)
            self.counted = self.counted or bool(counted)
            # Each result is an entry, so that a kill loses none, but all share one message.
            if entry.kind == "result" and messages and messages[-1].role == "user":
                message = Message("user", (*messages.pop().blocks, *message.blocks))
            messages.append(message)

    def _replace(self, messages: Iterable[Message]) -> None:
        self.messages = list(messages)
        self.tokens, self.counted = sum(map(size_of, self.messages)), False

    def _rebuild(self) -> None:
        self._replace(())
        for entry in reversed(list(self.path())):
            if entry.kind == "compaction" or (entry.message and entry.kind != "result"):
                self._pair_last_calls()
            self._apply(entry)
        self._pair_last_calls()

    def _pair_last_calls(self) -> None:
        """Give each call of the last reply one result, as a kill or a damaged line may not have."""
        messages = self.messages
        answered = bool(messages) and messages[-1].role == "user"
        asking = messages[-1 - answered] if len(messages) > answered else None
        wanted = [call.id for call in asking.calls] if asking else []
        blocks = messages[-1].blocks if answered else ()
        results = {block.call_id: block for block in blocks if isinstance(block, CallResult)}
        if list(results) == wanted:
            return
        for position, call_id in enumerate(c for c in wanted.copy() if c not in results):
            results[call_id] = CallResult(call_id, NOT_RUN if position else _RESULT_LOST, True)
        rest = [block for block in blocks if not isinstance(block, CallResult)]
        paired = (*(results[call_id] for call_id in wanted), *rest)
        messages[len(messages) - answered :] = [Message("user", paired)] if paired else []


def size_of(message: Message) -> int:
    """Estimate a message's tokens."""
    return sum(map(_block_size, message.blocks))


def _block_size(block: Block) -> int:
    if isinstance(block, Image):
        return TOKENS_PER_IMAGE
    if isinstance(block, CallResult):
        return 10 + estimate_tokens(block.text) + TOKENS_PER_IMAGE * len(block.images)
    return 4 + estimate_tokens(block.text if isinstance(block, Text) else repr(block))


def _with_blocks(message: Message, blocks: Iterable[Block]) -> Message:
    changed = tuple(blocks)
    return message if changed == message.blocks else Message(message.role, changed)


def _without_images(message: Message) -> Message:
    def plain(block: Block) -> Block:
        if isinstance(block, CallResult) and block.images:
            return replace(block, text=f"{block.text}\n{_IMAGE_REMOVED}", images=())
        return Text(_IMAGE_REMOVED) if isinstance(block, Image) else block

    return _with_blocks(message, map(plain, message.blocks))


def _without_tools(message: Message, names: list[str]) -> Message:
    def fewer(block: Block) -> Block:
        if isinstance(block, ToolsAdded):
            return ToolsAdded(tuple(tool for tool in block.tools if tool.name not in names))
        return block

    return _with_blocks(message, map(fewer, message.blocks))


def _with_short_results(message: Message, limit: int | None) -> Message:
    def short(block: Block) -> Block:
        if limit and isinstance(block, CallResult):
            return replace(block, text=clip(block.text, limit), images=())
        return block

    return _with_blocks(message, map(short, message.blocks))
