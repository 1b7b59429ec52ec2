"""One turn: ask the model, run its calls, and repeat until it answers or a limit is reached."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.events import Notice, ReplyEnded, TurnEnded, TurnStarted
from seshat_jupyter.core.messages import CallResult, Message, ToolCall, Usage
from seshat_jupyter.core.model import ModelInfo, Provider, Reply
from seshat_jupyter.core.results import CallRecord, Response, StopReason
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import clip, count, shorten
from seshat_jupyter.runtime.calls.auto_mode import doubt_about
from seshat_jupyter.runtime.calls.executor import run_calls
from seshat_jupyter.runtime.calls.long_results import fit_result
from seshat_jupyter.runtime.loop.budget import OverBudget
from seshat_jupyter.runtime.loop.requests import Requester
from seshat_jupyter.runtime.planning import BOARDS, has_agenda
from seshat_jupyter.runtime.prompt.kernel_state import brief
from seshat_jupyter.runtime.prompt.lasting_context import lasting_blocks
from seshat_jupyter.runtime.small_models.coach import UNCHECKED, UNVERIFIED, Coach
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.tool_context import TurnState
from seshat_jupyter.runtime.toolset.cautions import cautions
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.system.interrupts import Interrupted

if TYPE_CHECKING:
    from seshat_jupyter.runtime.planning.goals import GoalLoop

MAX_SAME_FAILURES = 3
SMALL_MODEL_STEPS = 8
STILL_PLANNING = "Plan mode stays on until you approve a plan, or run %agent_config plan_mode=off."
# Extra steps once a conversation has more than so many turns.
_STEP_BONUS = ((30, 100), (20, 50), (10, 25))

_FIGURE_REPR = re.compile(r"(?m)^\[?<(Figure size|Axes|matplotlib\.).*>\]?$")

Ending = tuple[StopReason, str]


@dataclass(frozen=True)
class Task:
    """What a turn is to do.

    Attributes:
        background: More for the model to know. It is called on the thread of the namespace.
        must_run: The turn only counts as done if its last piece of code ran without an error.
    """

    prompt: str
    background: Callable[[Privacy], str] = lambda privacy: ""
    must_run: bool = False


class Turn:
    def __init__(self, turn: TurnState, task: Task) -> None:
        self._turn = turn
        self._session = turn.session
        self._conversation = turn.session.conversation
        self._task = task
        self._requester: Requester | None = None
        self._answer = ""
        self._steps = 0
        self._failures: dict[str, set[int]] = {}  # The steps at which each call failed.
        self._asked_to_run = False
        self._asked_for_plan = False
        self._planning = turn.settings.plan_mode
        self._goals: GoalLoop | None = None
        self._earlier_turns = sum(entry.kind == "prompt" for entry in self._conversation.path())

    async def run(self) -> Response:
        """Run to the end. Whatever happens, every call has a result and `TurnEnded` is sent."""
        self._turn.emit(TurnStarted(self._task.prompt))
        self._pass_on_notices()
        head = self._conversation.head
        try:
            return self._end(await self._converse(), head)
        except (asyncio.CancelledError, Interrupted):
            return self._end(("interrupted", "The turn was interrupted."), head)
        except OverBudget as cap:
            return self._end(("max_budget", str(cap)), head)
        except Exception as error:
            self._end(
                ("error", str(error) if isinstance(error, SeshatError) else repr(error)), head
            )
            raise

    def _pass_on_notices(self) -> None:
        while self._conversation.notices:
            self._turn.emit(Notice(self._conversation.notices.pop(0)))

    def _end(self, ending: Ending, head: int | None) -> Response:
        turn, conversation = self._turn, self._conversation
        usage = self._requester.usage if self._requester else Usage()
        label = turn.model.label if turn.model else ""
        records = tuple(turn.records)
        text = "\n\n".join(filter(None, [*turn.outputs, self._answer]))
        response = Response(text, ending[0], usage, label, records, turn.seconds, ending[1])
        if self._steps or (self._requester and ending[0] == "interrupted"):
            conversation.add("end", stop_reason=ending[0], model=label, spent=asdict(usage))
        elif conversation.head != head:
            # The model never answered this prompt, and the person will send it again.
            conversation.rewind(head)
            turn.checkpoint.span = None
        self._find_agenda()
        if self._goals:
            self._goals.end(ending[0])
        if self._session.settings.plan_mode and not turn.parent:
            turn.emit(Notice(STILL_PLANNING))
        self._pass_on_notices()
        turn.emit(TurnEnded(response))
        return response

    async def _converse(self) -> Ending:
        turn, host, privacy = self._turn, self._session.host, self._session.privacy
        try:
            provider, model = await self._prepare()
            await turn.prepare_tools()
        finally:
            # After the servers' tools have joined, and also if an ignored setting stops the turn.
            self._give_cautions()
        surface = self._session.surface_for(turn.settings, model)
        self._session.sent_tools.begin_turn(surface, model, self._conversation)
        self._find_agenda()
        if self._goals:
            wanted = self._goals.wanted_tools()
            self._session.sent_tools.reveal(
                [tool for tool in surface.deferred if tool.name in wanted]
            )
        prompt = await turn.thread.run(
            lambda: brief(self._task.prompt, host, model, privacy, self._task.background(privacy))
        )
        prompt = Message("user", (*lasting_blocks(turn), *prompt.blocks))
        title = shorten(privacy.redact(self._task.prompt), 200)
        self._conversation.add("prompt", prompt, prompt=title, schema_only=privacy.schema_only)
        self._requester = Requester(turn, provider, model, prompt)
        turn.judge = partial(
            doubt_about,
            prompt=self._task.prompt,
            model=model,
            privacy=privacy,
            ask=self._requester.ask_aside,
        )
        coach = Coach(turn.records, host.runner.namespace, privacy) if model.small else None
        while not (ending := self._limit_reached(model)):
            if self._planning != turn.settings.plan_mode:
                self._follow_plan_mode(model)
            if news := self._session.inbox.take(privacy):
                self._conversation.add_note(news)
            try:
                async with asyncio.timeout(turn.settings.max_seconds - turn.seconds):
                    reply = await self._requester.next_reply()
            except TimeoutError:
                return self._out_of_time()
            self._steps += 1
            if ending := await self._act_on(reply, coach):
                break
        if ending[0] == "max_tokens" and self._requester.capped:
            return "max_budget", "The answer was cut off at the spending cap."
        return ending

    def _find_agenda(self) -> None:
        if self._goals:
            return
        # Boards may also be left from another conversation.
        if has_agenda(self._conversation) or not self._session.boards.keys().isdisjoint(BOARDS):
            from seshat_jupyter.runtime.planning.goals import GoalLoop

            self._goals = GoalLoop(self._turn)

    def _follow_plan_mode(self, model: ModelInfo) -> None:
        turn, session = self._turn, self._session
        self._planning = turn.settings.plan_mode
        session.sent_tools.follow(session.surface_for(turn.settings, model), self._conversation)
        blocks = lasting_blocks(turn)
        if model.small and not self._planning:
            from seshat_jupyter.runtime.planning.plan_mode import order_to_work

            blocks.append(order_to_work(self._conversation))
        if blocks:
            self._conversation.add("note", Message("user", tuple(blocks)))
        self._give_cautions()

    def _give_cautions(self) -> None:
        for caution in cautions(self._session.tools, self._turn.settings):
            self._turn.warn_once(caution)

    async def _prepare(self) -> tuple[Provider, ModelInfo]:
        turn = self._turn
        choice = choose_model(turn.settings)
        if choice.api_key:
            self._session.privacy.redactor.learn("API_KEY", choice.api_key)
        detected = not turn.settings.model and choice.provider != "local"
        if detected and self._session.turn_number == 1:
            turn.emit(Notice(f"Using {choice.label}, because {choice.source} is set."))

        async def confirm(question: str) -> bool:
            return await turn.ask(Question(question, ("Yes", "No"))) == "Yes"

        provider = self._session.host.models.get(choice)
        with turn.clock_stopped():
            turn.model = await provider.prepare(turn.emit, confirm)
        return provider, turn.model

    def _limit_reached(self, model: ModelInfo) -> Ending | None:
        settings = self._turn.settings
        steps = self._step_limit(settings, model)
        if self._turn.halted:
            return "halted", self._turn.halted
        if max(map(len, self._failures.values()), default=0) >= MAX_SAME_FAILURES:
            return "repeated_failure", f"The same call failed {MAX_SAME_FAILURES} times."
        if self._steps >= steps:
            return "max_steps", f"The turn reached its limit of {count(steps, 'step')} (max_steps)."
        if self._turn.seconds >= settings.max_seconds:
            return self._out_of_time()
        self._find_agenda()
        return self._goals.before_request() if self._goals else None

    def _step_limit(self, settings: Settings, model: ModelInfo) -> int:
        if "max_steps" in settings.sources:
            return settings.max_steps
        if model.small:
            return SMALL_MODEL_STEPS
        bonus = next((extra for turns, extra in _STEP_BONUS if self._earlier_turns > turns), 0)
        return settings.max_steps + bonus

    def _out_of_time(self) -> Ending:
        limit = self._turn.settings.max_seconds
        return "max_time", f"The turn reached its limit of {limit:g} seconds (max_seconds)."

    async def _act_on(self, reply: Reply, coach: Coach | None) -> Ending | None:
        message = coach.revise(reply) if coach else reply.message
        if _ENDINGS.get(reply.finish) == _ANSWERED and self._holds_unshown_plan(message):
            from seshat_jupyter.runtime.planning.plan_mode import bring_out_plan

            self._asked_for_plan, self._answer = True, ""
            self._conversation.add_reply(message, reply.usage)
            self._turn.emit(ReplyEnded(""))
            return None if await bring_out_plan(self._turn, message.text) else _ANSWERED
        nudge = None if message.calls else (coach and coach.nudge()) or self._ask_to_run()
        self._conversation.add_reply(message, reply.usage)
        self._answer = "" if nudge else message.text
        self._turn.emit(ReplyEnded(self._answer))

        def objection(call: ToolCall) -> str | None:
            if reply.finish in ("max_tokens", "refusal") and reply.message.calls:
                return "Not run: your reply was cut off. Make fewer or shorter calls."
            return coach.objection(call) if coach else None

        if message.calls:
            await run_calls(self._turn, message.calls, self._report, objection)
            return None
        if nudge:
            self._conversation.add_note(nudge)
            return None
        if coach and coach.unsupported:
            return "repeated_failure", UNVERIFIED
        ending = _ENDINGS.get(reply.finish)
        if self._goals and ending == _ANSWERED:
            ending = self._goals.after_answer()
        if ending and coach and not any(r.status == "done" for r in self._turn.records):
            self._turn.emit(Notice(UNCHECKED, "warning"))
        return ending

    def _holds_unshown_plan(self, message: Message) -> bool:
        if not self._planning or self._asked_for_plan:
            return False
        from seshat_jupyter.runtime.planning.plan_mode import holds_unshown_plan

        return holds_unshown_plan(self._turn, message)

    def _ask_to_run(self) -> str | None:
        if not self._task.must_run or self._asked_to_run or ran_cleanly(self._turn.checkpoint):
            return None
        self._asked_to_run = True
        return "Check the repair: run the whole corrected code."

    def _report(self, record: CallRecord) -> None:
        model, result = self._turn.model, self._session.privacy.for_model(record.result)
        assert model
        if model.small:
            text = clip(result.text, 1_500)
        else:
            text = fit_result(result.text, 12_000, self._conversation)
        if result.images and not model.sees_images:
            # Left with only a figure's repr, a model concludes that the plot went wrong.
            drawn = f"Done: {count(len(result.images), 'chart')} drawn and shown to the user."
            text = f"{_FIGURE_REPR.sub('', text).strip()}\n{drawn}".lstrip()
        images = result.images if model.sees_images else ()
        told = Message("user", (CallResult(record.call.id, text, result.is_error, images),))
        self._conversation.add("result", told, **record.facts())
        if result.is_error:
            # Unreadable arguments count as one call, since each is cut off in another place.
            arguments = record.call.arguments if record.call.malformed is None else None
            signature = json.dumps([record.call.name, arguments], default=repr)
            self._failures.setdefault(signature, set()).add(self._steps)
        elif self._failures and not self._session.tools.named(record.call.name).read_only:
            # Something changed, so a call that failed before may now work.
            self._failures.clear()


def ran_cleanly(checkpoint: Checkpoint) -> bool:
    steps = [step for step in checkpoint.steps if not step.undone]
    return bool(steps) and not steps[-1].error


_ANSWERED: Ending = ("end_turn", "")
_ENDINGS: dict[str, Ending] = {
    "end_turn": _ANSWERED,
    "tool_use": _ANSWERED,
    "max_tokens": ("max_tokens", "The answer was cut off at the model's output limit."),
    "refusal": ("refusal", "The model declined to answer."),
}
