"""What watching the workspace's files adds to a step. Wall time, since a helper does the work."""

import contextlib
import os
import shutil
import time
from pathlib import Path
from statistics import median
from unittest import mock

from harness import isolated, judge, show, timed

from seshat_jupyter import Client
from seshat_jupyter.effects.file_watch import FileWatch, Seen

SIZE = 400 * 10**6
OVERWRITE = "open('gib'[::-1], 'wb').close()"


def step(session, code="1"):
    result = session.call_tool("run_python", {"code": code})
    assert not result.is_error, result.text
    return result


@contextlib.contextmanager
def unwatched():
    with mock.patch.multiple(FileWatch, begin=lambda *_: Seen(), end=lambda *_: Seen()):
        yield


def quiet_step(files, target):
    workspace = Path(f"{files}").resolve()
    for number in range(files):
        (folder := workspace / f"{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.csv").write_text("a\n1\n")
    with contextlib.chdir(workspace), Client() as client:
        session, added = client.create_session(), []
        first = timed(lambda: step(session))
        for _ in range(21):
            time.sleep(0.05)  # A model is never quicker than this.
            watched = timed(lambda: step(session))
            with unwatched():
                added.append(watched - timed(lambda: step(session)))
    figures = {"the first step": first * 1e3, "added to each later one": median(added) * 1e3}
    show(f"A step that writes nothing, among {files:,} files", "ms", figures)
    judge(f"{median(added) * 1e3:.1f} ms", f"under {target} ms", median(added) * 1e3 < target)


def overwrite():
    Path("big-file").mkdir()
    block, ratios = os.urandom(10**6), []
    with contextlib.chdir("big-file"), Client() as client:
        step(session := client.create_session())
        for _ in range(7):
            Path("big").write_bytes(block * (SIZE // len(block)))
            copying = timed(lambda: shutil.copyfile("big", "../copy"))
            emptying = timed(lambda: Path("../copy").write_bytes(b""))
            Path("../copy").unlink()
            ratios.append((timed(lambda: step(session, OVERWRITE)) - emptying) / copying)
            assert session.undo().restored == ("big",)
            Path("big").unlink()
    print(f"\nOverwriting a file of {SIZE // 10**6} MB")
    judge(f"it adds {median(ratios):.2f} times a copy", "at most 1.3", median(ratios) <= 1.3)


if __name__ == "__main__":
    with isolated():
        quiet_step(1_000, 10)
        quiet_step(100_000, 150)
        overwrite()
