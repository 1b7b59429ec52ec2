import asyncio
import threading
from contextvars import ContextVar

from seshat_jupyter.runtime.loop.thread_bridge import in_thread
from seshat_jupyter.system.event_loop import run_to_end


def test_a_job_sees_nothing_that_the_one_before_set():
    left = ContextVar("left", default=None)
    for _ in range(20):
        assert run_to_end(in_thread(lambda: (left.get(), left.set("over"))[0])) is None


def test_a_job_that_hangs_holds_up_no_other():
    released = threading.Event()

    async def both():
        await in_thread(int)
        return await asyncio.gather(in_thread(lambda: released.wait(20)), in_thread(released.set))

    assert run_to_end(both()) == [True, None]
