"""Sends the model back, once, for a number that has no source, and reports those that remain."""

import re
from dataclasses import replace
from itertools import islice

from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.messages import QUESTION_LABEL, CallResult, Message, Text, Usage
from seshat_jupyter.core.model import Reply
from seshat_jupyter.core.numbers import SENT_BACK, Number, remark_on, unsourced
from seshat_jupyter.core.results import CallRecord, ToolResult
from seshat_jupyter.core.text import clip
from seshat_jupyter.runtime.loop.extension import ANSWERED, Ending, Extension, FollowUp
from seshat_jupyter.runtime.planning import uses_agenda
from seshat_jupyter.runtime.state.session_state import TurnState

MAX_FIGURES = 1_000

_PROSE_FAMILIES = ("control", "planning", "agents")
_ADVICE = (
    "Compute and print each one that is a result, or correct it from the output, or leave it out. "
    "Keep one that is general knowledge or a suggestion, and say that it is. The user does not "
    "have that answer, so give the whole of it again, without mention of this check."
)
_PUT_RIGHT = "If that is a result, compute it, and correct it in your answer where it was wrong."
_COMPUTE = "Do not guess. Write Python code that computes and prints it."
_COPY = "That answer was wrong. Copy the number from this output, with its sign."
_MOST_LISTED = 20
_REPEATED_CHARACTERS = 1_500


def numbers_of(turn: TurnState, text: str) -> tuple[Number, ...]:
    """Trace the figures in something that the model has just written."""
    if not re.search(r"\d", text):
        return ()
    from seshat_jupyter.runtime.numbers.figures import figures_in

    if not (figures := list(islice(figures_in(text), MAX_FIGURES))):
        return ()
    from seshat_jupyter.runtime.numbers.matching import trace
    from seshat_jupyter.runtime.numbers.sources import Sources

    session = turn.session

    def takes_prose(name: str) -> bool:
        tool = session.tools.find(name)
        return tool is not None and tool.family in _PROSE_FAMILIES

    entries = reversed(list(session.conversation.path()))
    sources = session.resources.get(Sources).of(entries, takes_prose, session.privacy.redact)
    return trace(figures, sources)


class NumberCheck(Extension):
    """Asking again never costs the answer: if nothing comes of it, the first one stands."""

    _asked = False
    _withheld: tuple[str, int] | None = None  # An answer, and how many calls came before it.
    _traced: tuple[Reply, tuple[Number, ...]] | None = None

    def revise(self, reply: Reply) -> Reply:
        unusable = reply.finish in ("max_tokens", "refusal") or not reply.message.text.strip()
        if unusable and not reply.message.calls and (first := self.fall_back()):
            return first._replace(usage=reply.usage)
        return reply

    def after_call(self, record: CallRecord, told: ToolResult) -> ToolResult:
        """What `emit_output` has shown cannot be held back, only put right."""
        if record.call.name != "emit_output" or record.status != "done":
            return told
        arguments = record.call.arguments
        parts = [part.get("text", "") for part in arguments.get("parts") or ()]
        numbers = numbers_of(self.turn, "\n\n".join([arguments.get("content") or "", *parts]))
        if not (remark := self._report(numbers)):
            return told
        return replace(told, text=f"{told.text}\n{remark}\n{_PUT_RIGHT}")

    def numbers(self, answer: Reply) -> tuple[Number, ...]:
        if self._traced is None or self._traced[0] is not answer:
            self._traced = (answer, numbers_of(self.turn, answer.message.text))
        return self._traced[1]

    def hold_back(self, answer: Reply, ending: Ending | None) -> FollowUp | None:
        listed = unsourced(self.numbers(answer), _MOST_LISTED)
        if not listed or ending != ANSWERED or not self._may_ask():
            return None
        self._asked, self._withheld = True, (answer.message.text, len(self.turn.records))

        async def send_back() -> None:
            self.turn.emit(Notice(f"Asked the model to check {unsourced(self.numbers(answer))}."))
            self.turn.session.conversation.add_note(f"{SENT_BACK} {listed}. {self._advice()}")

        return send_back

    def after_answer(self, ending: Ending) -> Ending:
        self._withheld = None
        self._report(self._traced[1] if self._traced else ())
        return ending

    def fall_back(self) -> Reply | None:
        withheld, self._withheld = self._withheld, None
        if withheld is None or withheld[1] != len(self.turn.records):
            return None
        self.turn.emit(Notice("The model gave no second answer, so here is its first."))
        return Reply(Message("assistant", (Text(withheld[0]),)), "end_turn", Usage())

    def _report(self, numbers: tuple[Number, ...]) -> str:
        # A subagent's warning goes into its report, so that none of these counts as a source there.
        if remark := remark_on(numbers, None) if self.turn.parent else remark_on(numbers):
            self.turn.emit(Notice(remark, "warning" if self.turn.parent else "info"))
        return remark

    def _may_ask(self) -> bool:
        """In plan mode nothing can be computed, and a goal sends the model back by itself."""
        turn = self.turn
        if self._asked or turn.settings.plan_mode or turn.replies >= turn.settings.max_steps:
            return False
        if turn.model and turn.model.small and any(r.status == "failed" for r in turn.records[-1:]):
            return False  # It has been sent back for that already.
        if not uses_agenda(turn.session):
            return True
        from seshat_jupyter.runtime.planning.agenda import Agenda

        goal = Agenda(turn.session.conversation).goal
        return goal is None or goal.status != "active"

    def _advice(self) -> str:
        turn = self.turn
        if not (turn.model and turn.model.small):
            return _ADVICE
        # It copies whatever it read last, so the output and the question come again.
        question = f"{QUESTION_LABEL}{self._latest('prompt').removeprefix(QUESTION_LABEL)}"
        if not any(record.status == "done" for record in turn.records):
            return f"{_COMPUTE}\n\n{question}"
        return f"{_COPY}\n\nOutput:\n{self._latest('result')}\n\n{question}"

    def _latest(self, kind: str) -> str:
        """The text of the latest prompt or result, as the model got it."""
        message = next(
            (e.message for e in self.turn.session.conversation.path() if e.kind == kind), None
        )
        texts = [
            b.text for b in (message.blocks if message else ()) if isinstance(b, Text | CallResult)
        ]
        return clip("".join(texts[-1:]), _REPEATED_CHARACTERS)
