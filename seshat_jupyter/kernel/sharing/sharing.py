"""Runs outside agents' calls on the kernel's thread, where the person sees and approves them."""

import atexit
import contextlib
import queue
from collections import deque
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary, WeakSet

from seshat_jupyter.core.approval import ApprovalRequest, Decision
from seshat_jupyter.core.errors import ConfigError, SeshatError, TurnError
from seshat_jupyter.core.events import Event, PermissionRequired, ToolStarted
from seshat_jupyter.core.results import CallRecord, ToolResult
from seshat_jupyter.core.text import clip, listed, shorten
from seshat_jupyter.core.tool import show_arguments
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.sharing.door import Agent, Call, Door
from seshat_jupyter.kernel.sidebar.feed import Watch
from seshat_jupyter.kernel.sidebar.new_cells import NewCells
from seshat_jupyter.runtime.loop.outside_call import TOOLS, run_outside_call
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.undo.left_done import notice_of
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views.html import note, visible
from seshat_jupyter.views.screen import new_key

NOBODY = (
    "No sidebar is open, and your client cannot ask. The user can open the notebook in JupyterLab, "
    "or allow it with %agent_config allow TOOL."
)

# A program that runs unattended declines by itself, just as its user would.
_DECLINED = (
    "This call was denied in your own program, so it did not run. If that could not ask the user, "
    "they can open the notebook in JupyterLab and approve there."
)
_MOST_CHARACTERS = 30_000
_LISTED_CALLS = 8


class Sharing:
    def __init__(self, host: KernelHost) -> None:
        self.door: Door | None = None
        self._host = host
        self._owners: WeakKeyDictionary[Checkpoint, Agent] = WeakKeyDictionary()
        self._undone_by_owner: WeakSet[Checkpoint] = WeakSet()
        self._latest: deque[str] = deque(maxlen=_LISTED_CALLS)
        self._output = ""

    def open(self) -> None:
        if self._host.frontend.kernel is None:
            raise ConfigError(
                "Only a Jupyter kernel can be shared. In a terminal, use jupyter console."
            )
        if self.door is None:
            from ipykernel.connect import get_connection_file

            try:
                self.door = Door(get_connection_file(), self._host.editor.path, self._announce)
            except OSError as error:
                raise ConfigError(f"This kernel cannot be shared: {error}") from None
            atexit.register(self.close)
        self._host.follow()
        self._announce()

    def renamed(self) -> None:
        if self.door:
            with contextlib.suppress(OSError):
                self.door.moved_to(self._host.editor.path)

    def close(self) -> None:
        door, self.door = self.door, None
        if door:
            atexit.unregister(self.close)
            door.close()
            self._announce()

    def show(self) -> None:
        """Where there is no sidebar, this output is how the person follows the calls."""
        self._output = new_key()
        self._host.frontend.draw(self._output, note(self._status()), False)

    def run(self) -> None:
        """The kernel's own silent request ends here."""
        door, host = self.door, self._host
        if door is None or (call := door.next) is None:
            return
        door.next, host.cell_is_running = None, True
        result = ToolResult("Stopped. Whatever it had already changed stays changed.", True)
        try:
            with contextlib.suppress(KeyboardInterrupt), door.running(call):
                result = self._result_of(call)
        except SeshatError as error:
            result = ToolResult(host.state_as_it_was.privacy.redact(str(error)), True)
        finally:
            images = [[i.data, i.media_type] for i in result.images]
            text = clip(result.text, _MOST_CHARACTERS)
            call.send("result", text=text, error=result.is_error, images=images)
            self._redraw()  # Only now, so that the agent does not wait for it.
            host.after_cell(None)

    def _result_of(self, call: Call) -> ToolResult:
        if call.tool in ("undo", "redo"):
            return self._reverse(call.agent, "undo" if call.tool == "undo" else "redo")
        if call.tool not in TOOLS:
            raise TurnError(f"{shorten(call.tool, 40)!r} is not open to outside agents.")
        host, state, arguments = self._host, self._host.state_as_it_was, dict(call.arguments)
        if call.tool.startswith("notebook_") and not arguments.get("notebook_path"):
            if (path := host.editor.path) is None:
                raise TurnError("This kernel does not know its notebook. Give notebook_path.")
            arguments["notebook_path"] = str(path)
        earlier, has_tabs = state.timeline.done[-1:], host.editor.bridge is not None
        ask = None if has_tabs else partial(self._elicit, call)
        with host.person.watching_in_sidebar(call.agent.name, ask) as watch:
            watch.view.add("caller", text=call.agent.name)
            cells = NewCells(host, watch, Task(""), None) if has_tabs else None

            def finish(checkpoint: Checkpoint) -> None:
                if cells:
                    cells.finish(None)
                if said := notice_of(checkpoint):
                    watch.view.add("notice", text=state.privacy.redact(said), level="warning")

            listener = _Listener(call, watch)
            with host.runner.outside_any_cell():
                record = run_outside_call(
                    state, call.agent.name, call.tool, arguments, listener, finish
                )
        if (latest := state.timeline.done[-1:]) != earlier:
            self._owners[latest[0]] = call.agent
            host.offer_undo(latest[0], finished=True)
        self._note(call, record)
        result = state.privacy.for_model(record.result)
        if record.decided_by == "nobody there to ask":
            return replace(result, text=f"Denied: {call.tool} needs the user's approval. {NOBODY}")
        if ask and record.decided_by == "you" and record.status == "denied":
            return replace(result, text=_DECLINED)
        return result

    def _elicit(self, call: Call, request: ApprovalRequest) -> Decision | None:
        """Have the agent's own program ask its user."""
        privacy = self._host.state_as_it_was.privacy
        # That program could pass the question to its model, and a pause or a plan may show values.
        if not call.can_ask or (privacy.schema_only and request.target):
            return None
        is_its_own = request.preview.argument or not privacy.schema_only
        shown = (request.preview if is_its_own else show_arguments(request.arguments)).text
        heading = f"Allow {request.tool} in your notebook's kernel? {request.reason}".strip()
        call.send("ask", text=visible(privacy.redact(f"{heading}\n\n{shown}")).strip())
        try:
            answer = call.answers.get(timeout=request.seconds)
        except queue.Empty:
            return Decision(False)
        return Decision(answer.get("allow") is True, "session" if answer.get("always") else "once")

    def _reverse(self, agent: Agent, direction: Direction) -> ToolResult:
        """What the person has undone, only the person brings back."""
        state = self._host.state
        stack = state.timeline.done if direction == "undo" else state.timeline.undone
        if not stack or self._owners.get(turn := stack[-1]) is not agent:
            raise TurnError(f"The next thing to {direction} is not a step of yours.")
        if direction == "redo" and turn not in self._undone_by_owner:
            raise TurnError("The user undid that step, so only they can redo it.")
        if state.settings.plan_mode or state.settings.active_profile.read_only:
            raise TurnError("Nothing may change in this kernel now.")
        try:
            said = self._host.reverse(direction, force=False)
        except TurnError as refusal:
            private = "The user has changed some of it since. Nothing was changed."
            raise TurnError(
                private if state.privacy.schema_only else refusal.overwrites or str(refusal)
            ) from None
        (self._undone_by_owner.add if direction == "undo" else self._undone_by_owner.discard)(turn)
        if state.privacy.schema_only:
            said = "Done." + " Some of what it did stays done." * bool(turn.stays)
        return ToolResult(state.privacy.redact(said))

    def _note(self, call: Call, record: CallRecord) -> None:
        changes = "".join(f"\n    {line}" for line in record.result.changes[:6])
        gist = self._host.state_as_it_was.privacy.redact(record.preview.text[:2_000])
        self._latest.append(
            f"{call.agent.name}: {call.tool} {record.status}: {shorten(gist, 80)}{changes}"
        )

    def _status(self) -> str:
        if self.door is None:
            return "\n".join(["This kernel is not shared.", *self._latest])
        names = [agent.name for agent in self.door.agents]
        who = (
            f"Connected: {listed(names)}."
            if names
            else "Add `seshat mcp` to your agent's MCP servers."
        )
        lead = f"This kernel is shared with your agents on this computer. {who}"
        return "\n".join([f"{lead} %agent_share off ends that.", *self._latest])

    def _announce(self) -> None:
        if feed := self._host.feed:
            feed.show_sharing([agent.name for agent in self.door.agents] if self.door else None)
        self._redraw()

    def _redraw(self) -> None:
        if self._output:
            self._host.frontend.draw(self._output, note(self._status()), True)


def sharing_of(host: KernelHost) -> Sharing:
    if not isinstance(host.sharing, Sharing):
        host.sharing = Sharing(host)
    return host.sharing


class _Listener:
    def __init__(self, call: Call, watch: Watch) -> None:
        self.redraw = watch.redraw
        self._call = call
        self._watch = watch

    def __call__(self, event: Event) -> None:
        self._watch(event)
        if isinstance(event, PermissionRequired):
            self._call.send("status", text="Waiting for the user's approval.")
        elif isinstance(event, ToolStarted):
            self._call.send("status", text="Running.")
