"""What a tool is given to work with. docs/python-api.md lists every public member."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.editor import OpenNotebook
from seshat_jupyter.core.events import Event, Output, ToolProgress
from seshat_jupyter.core.messages import ToolCall, new_call_id
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.results import CallRecord, ToolResult
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.execution.assets import Displayed
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.toolset.surface import unavailability

if TYPE_CHECKING:
    from seshat_jupyter.policy.intent import Intent
    from seshat_jupyter.runtime.calls.pause import Pause
    from seshat_jupyter.store.workspace.versions import FileCheckpoint

R = TypeVar("R")


@dataclass(frozen=True)
class TurnContext:
    """The part that needs no call. A family's `lasting_context` is given this."""

    _turn: TurnState = field(repr=False)

    @property
    def session(self) -> Session:
        state = self._turn.session
        return cast(Session | None, state.public) or Session(state)

    @property
    def settings(self) -> Settings:
        return self._turn.settings

    @property
    def workspace(self) -> Path:
        return self._turn.session.host.workspace

    @property
    def project(self) -> Path:
        return self._turn.session.host.project

    @property
    def notebook(self) -> OpenNotebook | None:
        return self._turn.session.host.notebook

    @property
    def model(self) -> ModelInfo | None:
        return self._turn.model

    @property
    def direct(self) -> bool:
        """The host made this call itself, with no model."""
        return self._turn.direct

    @property
    def in_subagent(self) -> bool:
        return self._turn.session.filters.surface != "mono_run"

    @property
    def turn_number(self) -> int:
        return self._turn.session.turn_number

    @property
    def calls(self) -> Sequence[CallRecord]:
        return tuple(self._turn.records)

    @property
    def namespace(self) -> dict[str, Any]:
        return self._turn.session.host.runner.namespace

    def variables(self) -> dict[str, object]:
        """The person's own variables. Read them on the main thread."""
        return self._turn.session.host.runner.variables()

    @property
    def privacy(self) -> Privacy:
        return self._turn.session.privacy

    @property
    def hides_values(self) -> bool:
        """Whoever made this call works under schema privacy."""
        return self._turn.hides_values

    def redact(self, text: str) -> str:
        return self.privacy.redact(text)

    def resource(self, factory: Callable[[], R]) -> R:
        """Return the session's one instance. If it has `aclose`, that is awaited at the end."""
        return self._turn.session.resources.get(factory)

    def move_workspace(self, folder: Path) -> None:
        """Have this session's later calls work in another folder."""
        self._turn.session.move_workspace(folder)

    def find_tool(self, name: str) -> Tool | None:
        """Return a tool by its name or an alias, even if it is switched off."""
        return self._turn.session.tools.find(name)

    def can_use(self, name: str) -> bool:
        """Whether this agent has a tool, loaded or deferred."""
        session = self._turn.session
        if (tool := self.find_tool(name)) is None:
            return False
        barred = unavailability(tool, session.tools, self.settings)
        return not (barred or session.filters.objection(tool))

    def emit(self, event: Event) -> None:
        self._turn.emit(event)

    def warn_once(self, text: str) -> None:
        self._turn.warn_once(text)

    def tell_model(self, text: str, without_values: str) -> None:
        """Leave news for the model's next request. Any thread may, also after the call."""
        self._turn.session.inbox.post(text, without_values)

    async def ask(self, question: Question) -> str | None:
        """Put a question to the person. None means that nobody is there."""
        return await self._turn.ask(question)

    async def on_main_thread(self, function: Callable[[], R]) -> R:
        """Run a function on the thread that started the turn, which owns the namespace."""
        return await self._turn.on_main_thread(function)


@dataclass(frozen=True)
class ToolContext(TurnContext):
    """Handed to a tool whose first parameter has this type."""

    call_id: str
    intent: "Intent" = field(repr=False)
    prepared: Any = field(default=None, repr=False)
    _pause: "Pause | None" = field(default=None, repr=False)
    _unasked: bool = field(default=False, repr=False)

    @property
    def files(self) -> "FileCheckpoint":
        """Where a write is recorded, so that undoing the turn takes it back."""
        return self._turn.files()

    def real_path(self, given: str) -> Path:
        """Return where a target of this call led when it was cleared, with no link left in it."""
        named = Place.of(given, self.workspace, False).named
        return next(place.real for place in self.intent.places if place.named == named)

    def show(self, data: dict[str, Any]) -> None:
        """Show the person a rich output, as a MIME bundle, while the tool still runs."""
        self.emit(Output("", Displayed(self.privacy.redact_data(data))))

    def progress(self, text: str) -> None:
        """Show output to the person while the tool still runs."""
        self.emit(ToolProgress(self.call_id, self.redact(text)))

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Call another tool, through the same hooks, gate and approval as any call."""
        from seshat_jupyter.runtime.calls.executor import run_calls

        records: list[CallRecord] = []
        call = ToolCall(new_call_id(), name, arguments)
        await run_calls(self._turn, [call], records.append)
        self._turn.session.conversation.add("call", None, **records[0].facts())
        return records[0].result
