"""What in a conversation a figure may come from: all that the model was told, and its code.

Its own prose is no source, also where that comes back to it in a summary, a cell or a search.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall
from seshat_jupyter.core.numbers import NO_SOURCE, SENT_BACK, from_the_log
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.runtime.numbers.figures import COUNTABLE
from seshat_jupyter.runtime.numbers.matching import Source
from seshat_jupyter.runtime.numbers.passage import Passage, sizes_in
from seshat_jupyter.store.log import Entry

_KEPT_ANSWER = re.compile(r"(?m)^.{0,12}#>.*|^Its answer was: (?s:.*)")
_SURROUNDINGS = "<surroundings>\n"
# The date, names of files and libraries' versions would lend a figure a source by chance.
_NO_DATA = re.compile(rf'(?<={_SURROUNDINGS}).*|(?m:^).*(?=\n</surroundings>)|"(?:\\.|[^"\\])*"')
_REMARK = re.compile(rf"{NO_SOURCE} (.*)")
_ECHO = "history_search"
_SHORTEST_QUOTE = 15
_TOPIC = 2_000
_COMMON = frozenset(range(COUNTABLE + 1))  # In code, as in `round(x, 2)`.


class Sources:
    """Each message is read once, so that a long conversation costs no more with each answer."""

    def __init__(self) -> None:
        self._read: WeakKeyDictionary[Message, list[tuple[Passage, str]]] = WeakKeyDictionary()

    def of(
        self,
        entries: Iterable[Entry],
        takes_prose: Callable[[str], bool] = lambda tool: False,
        redact: Callable[[str], str] = str,
    ) -> list[Source]:
        """Entries come oldest first, and sources newest first."""
        reader, turn = _Reader(takes_prose, redact), 0
        found: list[tuple[Passage, str, int]] = []
        topics: defaultdict[int, str] = defaultdict(str)
        for entry in entries:
            if (message := entry.message) is None or entry.kind == "compaction":
                continue
            turn += entry.kind == "prompt"
            reader.follow(entry, message)
            topics[turn] += _topic(entry, message)
            if message not in self._read:
                self._read[message] = list(reader.passages(entry, message))
            found += [(passage, name, turn) for passage, name in self._read[message]]
        return [_source(p, name, turn - of, topics[of]) for p, name, of in reversed(found)]


def _topic(entry: Entry, message: Message) -> str:
    """The prompt, or an answer without the numbers that had no source."""
    if entry.kind == "prompt":
        return "".join(b.text[:_TOPIC] for b in message.blocks[-1:] if isinstance(b, Text))
    if entry.kind != "reply" or message.calls:
        return ""
    text = message.text[:_TOPIC]
    for number in from_the_log(entry.data, text):
        text = text if number.source else text.replace(number.text, " ")
    return f" {text}"


def _source(passage: Passage, name: str, age: int, topic: str) -> Source:
    # What is quoted is saved with the notebook, which the context and other turns may not be.
    quotable = not age and name != "The context"
    if age:
        place, colon, code = name.partition(": ")
        name = f"{place}, {count(age, 'turn')} earlier{colon}{code}"
    return Source(passage, name, not age, quotable, topic)


class _Reader:
    def __init__(self, takes_prose: Callable[[str], bool], redact: Callable[[str], str]) -> None:
        self._takes_prose = takes_prose
        self._redact = redact
        self._calls: dict[str, tuple[int, ToolCall]] = {}
        self._steps = 0
        self._doubted: set[float] = set()
        self._doubted_lines: set[str] = set()

    def follow(self, entry: Entry, message: Message) -> None:
        if entry.kind == "prompt":
            # A value that it proposed in an earlier turn may now be a parameter of its code.
            self._steps, self._doubted = 0, set()
        if message.role != "assistant":
            return
        self._calls = {c.id: (n, c) for n, c in enumerate(message.calls, self._steps + 1)}
        self._steps += len(message.calls)
        text = message.text
        for number in (n for n in from_the_log(entry.data, text) if not n.source):
            self._doubted |= {size for size in sizes_in(number.text) if size not in _COMMON}
            start = text.rfind("\n", 0, number.start) + 1
            line = text[start : number.end + 200].partition("\n")[0]
            self._doubted_lines |= {line} if len(line) >= _SHORTEST_QUOTE else set()

    def passages(self, entry: Entry, message: Message) -> Iterator[tuple[Passage, str]]:
        if message.role == "assistant":
            return
        for block in message.blocks:
            if isinstance(block, CallResult) and block.call_id in self._calls:
                yield from self._step(*self._calls[block.call_id], block, entry)
            elif isinstance(block, Text) and not block.text.startswith(SENT_BACK):
                if entry.kind == "prompt" and block is message.blocks[-1]:
                    yield Passage(block.text, "given"), "Your prompt"
                elif block.text.startswith(_SURROUNDINGS):
                    yield Passage(_NO_DATA.sub("", block.text), "listing"), "The context"
                else:
                    text = self._unquoted(block.text)
                    yield Passage(text, "given", _remarked_on(text)), "The context"

    def _step(
        self, step: int, call: ToolCall, result: CallResult, entry: Entry
    ) -> Iterator[tuple[Passage, str]]:
        if call.name == _ECHO or entry.data.get("status", "done") in ("invalid", "not_run"):
            return
        written = self._redact("\n".join(map(str, call.arguments.values())))
        is_prose, is_code = self._takes_prose(call.name), call.name == "run_python"
        text = result.text if is_code else self._unquoted(result.text)
        # Printing a number that had no source does not give it one.
        echoed = sizes_in(written) if is_prose or self._doubted else set()
        echoed &= echoed if is_prose else self._doubted
        if not is_prose:
            yield Passage(written, "code", echoed), f"Written into step {step}, {call.name}"
        code = self._redact(str(call.arguments.get("code", ""))) if is_code else ""
        name = f"Step {step}, {call.name}" + f": {shorten(code, 100)}" * is_code
        yield Passage(text, "output", echoed | _remarked_on(text)), name

    def _unquoted(self, text: str) -> str:
        for line in self._doubted_lines:
            text = text.replace(line, "")
        return _KEPT_ANSWER.sub("", text)


def _remarked_on(text: str) -> set[float]:
    """A subagent's report says which of its numbers have no source."""
    return {size for listed in _REMARK.findall(text) for size in sizes_in(listed)}
