"""An interrupt at each line that the serving thread runs: a soak only meets those by chance."""

import asyncio
import itertools
import signal
import sys

import pytest

from seshat_jupyter import tool
from seshat_jupyter.core.events import Notice
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.interrupts import Interrupted
from seshat_jupyter.testing import call, reply


def interrupt_at(line):
    """Serve some work, with SIGINT at the given line. Return whether it had so many lines."""
    thread, lines, ended, sent = ThreadBridge(), itertools.count(), [], []

    async def work():
        try:
            thread.post(Notice("Started."))
            await thread.run(lambda: 1)
            await thread.run(lambda: 2)
        except (asyncio.CancelledError, Interrupted):
            ended.append("interrupted")
        else:
            ended.append("done")

    def trace(frame, event, argument):
        if event == "line" and thread._task and next(lines) == line:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)
        return trace

    tracer, raised = sys.gettrace(), False
    try:
        sys.settrace(trace)
        thread.serve(work())
    except KeyboardInterrupt:
        raised = True
    finally:
        sys.settrace(tracer)
    assert ended, f"line {line}: the work was left running"
    assert (raised or ended == ["interrupted"]) == bool(sent), f"line {line}: the interrupt is lost"
    return bool(sent)


@pytest.mark.timeout(60)
@pytest.mark.slow
def test_an_interrupt_at_any_line_ends_the_work():
    lines = next(line for line in itertools.count() if not interrupt_at(line))
    assert lines > 50


def test_an_interrupt_stops_a_listener_that_waits():
    thread, went_on = ThreadBridge(), []

    async def work():
        thread.post(Notice("Started."))

    with pytest.raises(KeyboardInterrupt):
        thread.serve(work(), lambda event: went_on.append(signal.raise_signal(signal.SIGINT)))
    assert not went_on


def test_an_interrupt_that_the_code_swallows_still_ends_the_turn(open_session, model):
    code = "import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept: pass"
    model.add(call("run_python", code=code), reply("Going on regardless.", chunk_delay=1))
    session = open_session(permission_mode="bypass")
    with pytest.raises(KeyboardInterrupt):
        session.submit_message("Go.")
    assert state_of(session).conversation.messages[-1].role == "user"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupt_that_becomes_another_error_still_ends_the_turn(open_session, model):
    @tool(read_only=True)
    async def clumsy(context: ToolContext) -> str:
        """Fail while cleaning up."""

        def work():
            try:
                signal.raise_signal(signal.SIGINT)
            finally:
                [].pop()

        return await context.on_main_thread(work)

    model.add(call("clumsy"), reply("Going on regardless.", chunk_delay=1))
    (session := open_session()).register_tool(clumsy)
    with pytest.raises(KeyboardInterrupt):
        session.submit_message("Go.")
    assert state_of(session).conversation.messages[-1].role == "user"
