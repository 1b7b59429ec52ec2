"""One turn: ask the model, run its calls, and repeat until it answers or a limit is reached."""

import asyncio
import json
from collections import Counter

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import ImageRejectedError, SeshatError
from seshat_jupyter.core.events import Notice, ReplyEnded, RequestStarted, TurnEnded, TurnStarted
from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall, ToolSchema, Usage
from seshat_jupyter.core.model import ModelInfo, Provider, Reply, Request
from seshat_jupyter.core.results import CallRecord, Response, StopReason
from seshat_jupyter.core.text import clip, count
from seshat_jupyter.runtime.briefing import brief
from seshat_jupyter.runtime.caller import Interrupted
from seshat_jupyter.runtime.coach import UNCHECKED, UNVERIFIED, Coach
from seshat_jupyter.runtime.context import Activity
from seshat_jupyter.runtime.executor import run_calls
from seshat_jupyter.runtime.models import choose_model
from seshat_jupyter.runtime.prompts import system_prompt

MAX_SAME_FAILURES = 3
SMALL_MODEL_STEPS = 8
SMALL_MODEL_TOOLS = 4

Ending = tuple[StopReason, str]


class Turn:
    def __init__(self, activity: Activity, prompt: str) -> None:
        self._activity = activity
        self._session = activity.session
        self._conversation = activity.session.conversation
        self._prompt = prompt
        self._usage = Usage()
        self._answer = ""
        self._steps = 0
        self._failures: Counter[str] = Counter()

    async def run(self) -> Response:
        """Run to the end. Whatever happens, every call has a result and `TurnEnded` is sent."""
        self._activity.emit(TurnStarted(self._prompt))
        length = len(self._conversation.messages)
        try:
            return self._end(await self._converse())
        except (asyncio.CancelledError, Interrupted):
            return self._end(("interrupted", "The turn was interrupted."))
        except Exception as error:
            if not self._steps:
                # The model never saw this prompt, and the person will send it again.
                self._conversation.rewind(length)
            self._end(("error", str(error) if isinstance(error, SeshatError) else repr(error)))
            raise

    def _end(self, ending: Ending) -> Response:
        activity = self._activity
        response = Response(
            self._answer,
            ending[0],
            self._usage,
            activity.model.label if activity.model else "",
            tuple(activity.records),
            activity.seconds,
            ending[1],
        )
        self._session.responses.append(response)
        activity.emit(TurnEnded(response))
        return response

    async def _converse(self) -> Ending:
        activity, host = self._activity, self._session.host
        provider, model = await self._prepare()
        self._conversation.add(await activity.caller.run(lambda: brief(self._prompt, host, model)))
        coach = Coach(activity.records, host.runner.namespace) if model.small else None
        while not (ending := self._limit_reached(model)):
            try:
                async with asyncio.timeout(activity.settings.max_seconds - activity.seconds):
                    reply = await self._request(provider, model)
            except TimeoutError:
                return self._out_of_time()
            if ending := await self._act_on(reply, coach):
                break
        return ending

    async def _prepare(self) -> tuple[Provider, ModelInfo]:
        activity = self._activity
        choice = choose_model(activity.settings)
        if (
            not activity.settings.model
            and choice.provider != "local"
            and not self._session.responses
        ):
            activity.emit(Notice(f"Using {choice.label}, because {choice.source} is set."))

        async def confirm(question: str) -> bool:
            return await activity.ask(Question(question, ("Yes", "No"))) == "Yes"

        provider = self._session.host.models.get(choice)
        with activity.clock_stopped():
            activity.model = await provider.prepare(activity.emit, confirm)
        return provider, activity.model

    def _limit_reached(self, model: ModelInfo) -> Ending | None:
        settings = self._activity.settings
        steps = settings.max_steps
        if model.small and "max_steps" not in settings.sources:
            steps = SMALL_MODEL_STEPS
        if max(self._failures.values(), default=0) >= MAX_SAME_FAILURES:
            return "repeated_failure", f"The same call failed {MAX_SAME_FAILURES} times."
        if self._steps >= steps:
            return "max_steps", f"The turn reached its limit of {count(steps, 'step')} (max_steps)."
        return self._out_of_time() if self._activity.seconds >= settings.max_seconds else None

    def _out_of_time(self) -> Ending:
        limit = self._activity.settings.max_seconds
        return "max_time", f"The turn reached its limit of {limit:g} seconds (max_seconds)."

    def _schemas(self, model: ModelInfo) -> tuple[ToolSchema, ...]:
        if not model.calls_tools:
            return ()
        tools = list(self._session.tools)
        if model.small:
            tools.sort(key=lambda tool: (tool.name != "run_python", tool.family == "kernel"))
            del tools[SMALL_MODEL_TOOLS:]
        return tuple(tool.schema for tool in tools)

    async def _request(self, provider: Provider, model: ModelInfo) -> Reply:
        emit = self._activity.emit
        emit(RequestStarted(model.label))
        request = Request(
            system_prompt(model),
            tuple(self._conversation.messages),
            self._schemas(model),
            cache_key=self._session.id,
        )
        try:
            reply = await provider.complete(request, emit)
        except ImageRejectedError as error:
            if not self._conversation.drop_images():
                raise
            emit(Notice(f"Going on without images. {error}", "warning"))
            return await self._request(provider, model)
        self._steps += 1
        self._usage += reply.usage
        return reply

    async def _act_on(self, reply: Reply, coach: Coach | None) -> Ending | None:
        message = coach.revise(reply) if coach else reply.message
        nudge = coach.nudge() if coach and not message.calls else None
        self._conversation.add(message)
        self._answer = "" if nudge else message.text
        self._activity.emit(ReplyEnded(self._answer))

        def objection(call: ToolCall) -> str | None:
            if reply.finish in ("max_tokens", "refusal") and reply.message.calls:
                return "Not run: your reply was cut off. Make fewer or shorter calls."
            return coach.objection(call) if coach else None

        if message.calls:
            await run_calls(self._activity, message.calls, self._report, objection)
            return None
        if nudge:
            self._conversation.add(Message("user", (Text(nudge),)))
            return None
        if coach and coach.unsupported:
            return "repeated_failure", UNVERIFIED
        if coach and not any(record.status == "done" for record in self._activity.records):
            self._activity.emit(Notice(UNCHECKED, "warning"))
        return _ENDINGS.get(reply.finish)

    def _report(self, record: CallRecord) -> None:
        model, result = self._activity.model, record.result
        assert model
        text = clip(result.text, 1_500 if model.small else 12_000)
        if result.images and not model.sees_images:
            text += f"\n[The user was shown {count(len(result.images), 'image')}.]"
        images = result.images if model.sees_images else ()
        self._conversation.add_result(CallResult(record.call.id, text, result.is_error, images))
        signature = json.dumps([record.call.name, record.call.arguments], default=repr)
        if result.is_error:
            self._failures[signature] += 1
        elif self._failures and not self._session.tools.get(record.call.name).read_only:
            # Something changed, so a call that failed before may now work.
            self._failures.clear()


_ENDINGS: dict[str, Ending] = {
    "end_turn": ("end_turn", ""),
    "tool_use": ("end_turn", ""),
    "max_tokens": ("max_tokens", "The answer was cut off at the model's output limit."),
    "refusal": ("refusal", "The model declined to answer."),
}
