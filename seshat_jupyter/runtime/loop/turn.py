"""One turn: ask the model, run its calls, and repeat until it answers or a limit is reached.

Whatever else happens in a turn plugs in at the points of `extension.py`.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import TypeVar

from seshat_jupyter.core.errors import ModelError, SeshatError
from seshat_jupyter.core.events import Notice, ReplyEnded, TurnEnded, TurnStarted
from seshat_jupyter.core.messages import CallResult, Message, ToolCall
from seshat_jupyter.core.model import Finish, Reply
from seshat_jupyter.core.numbers import Number, for_the_log
from seshat_jupyter.core.results import CallRecord, Response, ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.calls.auto_mode import doubt_about
from seshat_jupyter.runtime.calls.long_results import fit_result
from seshat_jupyter.runtime.loop.budget import OverBudget
from seshat_jupyter.runtime.loop.extension import ANSWERED, Ending
from seshat_jupyter.runtime.loop.features import Features
from seshat_jupyter.runtime.loop.limits import out_of_time
from seshat_jupyter.runtime.loop.requests import Requester, connect
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.numbers.check import numbers_of
from seshat_jupyter.runtime.prompt.kernel_state import brief
from seshat_jupyter.runtime.prompt.lasting_context import lasting_blocks
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.system.interrupts import Interrupted

T = TypeVar("T")

MAX_RESULT_CHARACTERS = 12_000

_CUT_OFF = "Not run: your reply was cut off. Make fewer or shorter calls."
_ENDINGS: dict[Finish, Ending] = {
    "end_turn": ANSWERED,
    "tool_use": ANSWERED,
    "max_tokens": Ending("max_tokens", "The answer was cut off at the model's output limit."),
    "refusal": Ending("refusal", "The model declined to answer."),
}


class Turn:
    def __init__(self, turn: TurnState, task: Task) -> None:
        self._turn = turn
        self._session = turn.session
        self._conversation = turn.session.conversation
        self._task = task
        self._features = Features(turn, task)
        self._asked = False
        self._answer = ""
        self._numbers: tuple[Number, ...] = ()

    async def run(self) -> Response:
        """Run to the end. Whatever happens, every call has a result and `TurnEnded` is sent."""
        self._turn.emit(TurnStarted(self._task.shown))
        self._pass_on_notices()
        head = self._conversation.head
        try:
            return self._end(await self._converse(await self._begin()), head)
        except (asyncio.CancelledError, Interrupted):
            return self._end(Ending("interrupted", "The turn was interrupted."), head)
        except OverBudget as cap:
            return self._end(Ending("max_budget", str(cap)), head)
        except Exception as error:
            said = str(error) if isinstance(error, SeshatError) else repr(error)
            self._end(Ending("error", said), head)
            raise

    async def _begin(self) -> Requester:
        """Reach the model, choose its tools, and add the prompt to the conversation."""
        turn, session, task, privacy = self._turn, self._session, self._task, self._session.privacy
        try:
            provider, model = await connect(turn)
            await turn.prepare_tools()
        finally:
            # After the servers' tools have joined, and also if an ignored setting stops the turn.
            turn.give_cautions()
        surface = session.surface_for(turn.settings, model)
        session.sent_tools.begin_turn(surface, model, self._conversation)
        self._features.update()
        for feature in self._features:
            feature.begin(surface)
        state = await turn.thread.run(
            lambda: brief(task.prompt, session.host, model, privacy, task.background(privacy))
        )
        images = task.image_blocks(model, turn.emit)
        prompt = Message("user", (*lasting_blocks(turn), *images, *state.blocks))
        facts = {"prompt": shorten(privacy.redact(task.shown), 200)}
        facts |= {"words": privacy.redact(task.words)} if task.words else {}
        self._conversation.add("prompt", prompt, **facts, schema_only=privacy.schema_only)
        self._asked = True
        requester = Requester(turn, provider, model, prompt)
        turn.judge = partial(
            doubt_about, prompt=task.prompt, model=model, privacy=privacy, ask=requester.ask_aside
        )
        return requester

    async def _converse(self, requester: Requester) -> Ending:
        try:
            ending = await self._exchange(requester)
        except (ModelError, OverBudget):
            if last := await self._fall_back():
                return last
            raise
        last = await self._fall_back()
        return last if last and ending.reason != "halted" else ending

    async def _fall_back(self) -> Ending | None:
        reply = _first(feature.fall_back() for feature in self._features)
        return await self._act_on(reply) if reply else None

    async def _exchange(self, requester: Requester) -> Ending:
        turn = self._turn
        while True:
            self._features.update()
            if ending := _first(feature.before_request() for feature in self._features):
                return ending
            if news := self._session.inbox.take(self._session.privacy):
                self._conversation.add_note(news)
            try:
                async with asyncio.timeout(turn.settings.max_seconds - turn.seconds):
                    reply = await requester.next_reply()
            except TimeoutError:
                return out_of_time(turn.settings)
            turn.replies += 1
            if ending := await self._act_on(reply):
                if ending.reason == "max_tokens" and requester.capped:
                    return Ending("max_budget", "The answer was cut off at the spending cap.")
                return ending

    async def _act_on(self, reply: Reply) -> Ending | None:
        cut_off = reply.finish in ("max_tokens", "refusal") and bool(reply.message.calls)
        for feature in self._features:
            reply = feature.revise(reply)
        calls, ending = reply.message.calls, _ENDINGS.get(reply.finish)
        held = None if calls else _first(f.hold_back(reply, ending) for f in self._features)
        numbers = () if calls else tuple(n for f in self._features for n in f.numbers(reply))
        facts = {"usage": asdict(reply.usage), **for_the_log(numbers)}
        self._conversation.add("reply", reply.message, **facts)
        self._answer, self._numbers = ("", ()) if held else (reply.message.text, numbers)
        self._turn.emit(ReplyEnded(self._answer, self._numbers))
        if calls:
            from seshat_jupyter.runtime.calls.executor import run_calls

            await run_calls(self._turn, calls, self._report, partial(self._objection, cut_off))
            return None
        if held:
            return await held()
        for feature in self._features:
            ending = ending and feature.after_answer(ending)
        return ending

    def _objection(self, cut_off: bool, call: ToolCall) -> ToolResult | None:
        if cut_off:
            from seshat_jupyter.runtime.calls.invocation import own_words

            return own_words(_CUT_OFF)
        return _first(feature.objection(call) for feature in self._features)

    def _report(self, record: CallRecord) -> None:
        told = self._session.privacy.for_model(record.result)
        for feature in self._features:
            told = feature.after_call(record, told)
        text = fit_result(told.text, MAX_RESULT_CHARACTERS, self._conversation)
        result = CallResult(record.call.id, text, told.is_error, told.images, told.reason)
        self._conversation.add("result", Message("user", (result,)), **record.facts())

    def _end(self, ending: Ending, head: int | None) -> Response:
        turn, conversation = self._turn, self._conversation
        label = turn.model.label if turn.model else ""
        text = "\n\n".join(filter(None, [*turn.outputs, self._answer]))
        numbers = numbers_of(turn, text) if turn.outputs else self._numbers
        calls, (reason, detail) = tuple(turn.records), ending
        response = Response(text, reason, turn.spent, label, calls, turn.seconds, detail, numbers)
        if turn.replies or (self._asked and ending.reason == "interrupted"):
            conversation.add(
                "end", stop_reason=ending.reason, model=label, spent=asdict(turn.spent)
            )
        elif conversation.head != head:
            # The model never answered this prompt, and the person will send it again.
            conversation.rewind(head)
            turn.checkpoint.span = None
        self._features.update()
        for feature in self._features:
            feature.end(ending)
        self._pass_on_notices()
        turn.emit(TurnEnded(response))
        return response

    def _pass_on_notices(self) -> None:
        while self._conversation.notices:
            self._turn.emit(Notice(self._conversation.notices.pop(0)))


def _first(answers: Iterable[T | None]) -> T | None:
    return next((answer for answer in answers if answer is not None), None)
