"""Waits for a database in a way that an interrupt or a time limit stops it on the engine."""

import contextlib
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.database import Database

R = TypeVar("R")

_WIND_DOWN_SECONDS = 10


def within(seconds: float, database: Database, work: Callable[[], R]) -> R:
    """A driver in C does not hear an interrupt, so one thread works while another listens."""
    run = _here if database.stays_on_its_thread else _elsewhere
    try:
        return run(seconds, database, work)
    except _Late:
        said = f"It was stopped after {seconds:g} s, the tool_timeout setting."
        said += " Its driver cannot cancel it, so it may go on running." * (not database.can_cancel)
        raise PlainError(said) from None


class _Late(Exception):
    pass


def _elsewhere(seconds: float, database: Database, work: Callable[[], R]) -> R:
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="seshat-sql", daemon=True).start()
    try:
        for _ in range(int(seconds * 10) + 1):  # Windows hears no interrupt during one long wait.
            if wait([future], 0.1).done:
                break
    finally:
        if late := not future.done():
            _stop(database, future)
    if late:
        raise _Late
    return future.result()


def _stop(database: Database, future: "Future[R]") -> None:
    """A cancel that comes between two statements is lost, so it is sent until it works."""
    for _ in range(_WIND_DOWN_SECONDS * 2):
        with contextlib.suppress(Exception):
            database.cancel()
        if wait([future], 0.5).done or not database.can_cancel:
            return


def _here(seconds: float, database: Database, work: Callable[[], R]) -> R:
    late = threading.Event()
    hear, tell = socket.socketpair()

    def listen() -> None:
        hear.settimeout(seconds)
        try:
            while (heard := hear.recv(1)) and heard[0] != signal.SIGINT:
                pass
        except TimeoutError:
            late.set()
            heard = b"late"
        if heard:
            database.cancel()

    listener = threading.Thread(target=listen, name="seshat-sql", daemon=True)
    try:
        with tell, _signals_to(tell):
            listener.start()
            return work()
    except Exception:
        if late.is_set():
            raise _Late from None
        raise
    finally:
        listener.join()
        hear.close()


@contextlib.contextmanager
def _signals_to(listener: socket.socket) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    listener.setblocking(False)
    before = signal.set_wakeup_fd(listener.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
