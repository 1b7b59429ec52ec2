"""Reasoning that a server leaves in the answer, between `<think>` and `</think>`."""

from collections.abc import Callable
from typing import Literal

OPENING, CLOSING = "<think>", "</think>"


class ThinkTags:
    """Sorts streamed text. Only a tag that starts the reply counts: an answer may quote one."""

    def __init__(self, reasoning: Callable[[str], None], answer: Callable[[str], None]) -> None:
        self.place: Literal["start", "inside", "after", "answer"] = "start"
        self._reasoning = reasoning
        self._answer = answer
        self._held = ""

    def feed(self, text: str) -> None:
        if self.place == "answer":
            self._answer(text)
            return
        text, self._held = self._held + text, ""
        if self.place == "start":
            start = text.lstrip()
            if start.startswith(OPENING):
                self.place, text = "inside", start.removeprefix(OPENING)
            elif OPENING.startswith(start) and len(text) < 64:
                self._held = text
            else:
                self.place = "answer"
                self._answer(text)
        if self.place == "inside":
            thought, closed, text = text.partition(CLOSING)
            if closed:
                self.place = "after"
            elif (cut := thought.rfind("<")) >= 0 and CLOSING.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            if thought:
                self._reasoning(thought)
        if self.place == "after" and (text := text.lstrip()):
            self.place = "answer"
            self._answer(text)

    def flush(self) -> None:
        """Give out what was held back because it might have become a tag."""
        held, self._held = self._held, ""
        if held:
            (self._reasoning if self.place == "inside" else self._answer)(held)


def split_unopened(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer, where the chat template itself wrote `<think>`."""
    thought, closed, answer = text.partition(f"\n{CLOSING}\n")
    quoted = OPENING in thought or thought.count("```") % 2
    return (thought, answer.lstrip()) if closed and not quoted else ("", text)
