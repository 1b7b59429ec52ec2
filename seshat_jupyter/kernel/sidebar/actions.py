"""What a tab sends as an execute request, so that it queues behind cells and can be stopped."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import SeshatError, TurnError
from seshat_jupyter.core.events import Event, Notice, ToolEnded, TurnEnded, TurnStarted
from seshat_jupyter.kernel.commands.settings import save_model
from seshat_jupyter.kernel.failed_cell import part_that_stands
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.link import Json
from seshat_jupyter.kernel.person import Person
from seshat_jupyter.kernel.sidebar.feed import Watch
from seshat_jupyter.kernel.sidebar.new_cells import NewCells
from seshat_jupyter.kernel.sidebar.notebook_state import with_open_notebook
from seshat_jupyter.kernel.sidebar.pasted import pasted_images
from seshat_jupyter.kernel.sidebar.wording import pointing_to
from seshat_jupyter.runtime.doctor import ping
from seshat_jupyter.runtime.loop.repair import repair_task
from seshat_jupyter.runtime.loop.start import run_task
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.runtime.undo.timeline import Direction

_CUT_SHORT = "Stopped while the notebook was being changed. Check that it has the code that ran."


def act(host: KernelHost, action: Json) -> None:
    feed = host.follow()
    feed.link.wait(0)
    if not feed.claim(ticket := action.pop("ticket")):
        return
    host.cell_is_running = True
    try:
        _ACTIONS[action.pop("name")](host, ticket, **action)
    except SeshatError as error:
        feed.say(str(error), "error")
    except KeyboardInterrupt:
        feed.say("Stopped.", "warning")
    finally:
        host.after_cell(None)
        feed.transcript.flush()


def ask(
    host: KernelHost,
    ticket: str,
    prompt: str,
    focus: Json,
    plan: bool = False,
    images: list[Json] | None = None,
) -> None:
    task = Task(prompt, images=pasted_images(images, host.state.settings) if images else ())
    _turn(host, with_open_notebook(host, task, focus), ticket, plan=plan)


def call(host: KernelHost, ticket: str, tool: str, arguments: Json) -> None:
    """A button of a board that needs the namespace to itself."""
    with host.person.watching_in_sidebar() as watch:
        result = host.session.call_tool(tool, arguments, on_event=watch)
    if result.is_error:  # The board may be on a page that does not show the chat.
        host.follow().link.send("refused", text=result.text)


def fix(host: KernelHost, ticket: str, prompt: str, focus: Json, error: str) -> None:
    source, failed = focus["source"], host.history.last_error
    # Only the latest error still has its frames. Of any other, the cell's output is all there is.
    failure = failed[1] if failed and failed[0] == source else error
    ran = part_that_stands(host, source)
    task = repair_task(source, failure, ran, "", host.shell.user_ns)
    _turn(host, task._replace(words=prompt), ticket, repairing=focus)


def _turn(
    host: KernelHost, task: Task, ticket: str, repairing: Json | None = None, plan: bool = False
) -> None:
    session = host.state
    session.require_idle()
    host.ask_for_a_lost_key()
    host.remember_session()
    earlier = session.timeline.latest
    with host.person.watching_in_sidebar() as watch:
        watch.view.prompt = {"ticket": ticket}
        listener = _Listener(watch, NewCells(host, watch, task, repairing), host.person, task)
        try:
            run_task(session, task, listener, {"plan_mode": plan or None})
        except (SeshatError, KeyboardInterrupt):
            if not listener.ended:  # Otherwise the chat already says why.
                raise
        finally:
            host.remember_session()
            if (latest := session.timeline.latest) and latest is not earlier:
                host.offer_undo(latest, listener.finished)


class _Listener:
    def __init__(self, watch: Watch, new_cells: NewCells, person: Person, task: Task) -> None:
        self.ended = self.finished = False
        self._person = person
        self._watch = watch
        self._new_cells = new_cells
        self._images = task.images

    def redraw(self) -> None:
        self._watch.redraw()
        self._person.serve_panels()

    def __call__(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            try:
                self._new_cells.finish(event.response)
            except KeyboardInterrupt:
                self._watch.view.add("notice", text=_CUT_SHORT, level="warning")
            self.ended, self.finished = True, event.response.stop_reason == "end_turn"
            detail = pointing_to("in Settings", event.response.detail)
            event = replace(event, response=replace(event.response, detail=detail))
        self._watch(event)
        for image in self._images if isinstance(event, TurnStarted) else ():
            shown = {"output_type": "display_data", "data": {image.media_type: image.data}}
            self._watch.view.add("output", output=shown | {"metadata": {}})
        if isinstance(event, ToolEnded):
            self._new_cells.after_call()


def reverse(
    host: KernelHost, ticket: str, direction: Direction, turn: str | None = None, force: str = ""
) -> None:
    """`force` is the timeline's stamp at a refusal. It forces nothing that has come since."""
    stamp = host.state_as_it_was.timeline.stamp
    if force and force != stamp:
        return
    try:
        host.reverse(direction, bool(force), turn)
    except TurnError as refusal:
        said = refusal.overwrites or str(refusal)
        host.follow().refuse(said, direction if refusal.overwrites else None, turn)


def connect(host: KernelHost, ticket: str, save: bool = False) -> None:
    """Tell the form how its model did. Only one that answers is saved."""
    problem = "Stopped."
    try:
        _ping(host)
        if save:
            save_model(host)
        problem = ""
    except SeshatError as error:
        problem = pointing_to("above", str(error))
    finally:
        host.follow().link.send("tried", ticket=ticket, problem=problem)


def _ping(host: KernelHost) -> None:
    """The embedded model is downloaded first, if the person agrees."""
    session = host.state
    thread: ThreadBridge[None] = ThreadBridge()

    async def confirm(text: str) -> bool:
        return await thread.run(lambda: host.person.ask(Question(text, ("Yes", "No")))) == "Yes"

    choice = choose_model(session.settings)
    with host.person.watching_in_sidebar() as watch:
        thread.serve(ping(session.host.models.get(choice), thread.post, confirm), watch)
        watch(Notice(f"{choice.label} answered. Ask it something about your data."))


_ACTIONS: dict[str, Callable[..., Any]] = {
    action.__name__: action for action in (ask, call, fix, reverse, connect)
}
