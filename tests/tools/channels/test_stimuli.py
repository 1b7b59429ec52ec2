import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.kernels import Kernel

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.channels import MAX_PENDING, ChannelError, ChannelStore, Draft
from seshat_jupyter.tools.channels import actions
from seshat_jupyter.tools.channels.waker import post_as_person

# It stops halfway, with its messages written to the file but not committed.
HALFWAY = """
import time
from pathlib import Path
from seshat_jupyter.store import channels

insert = channels._insert
def stalling(db, draft):
    db.execute("PRAGMA cache_size = 1")
    message = insert(db, draft)
    if message.id == 20:
        print("halfway", flush=True)
        time.sleep(60)
    return message
channels._insert = stalling
channels.ChannelStore(Path.cwd()).dispatch(time.time())
"""
RACE = """
import os, time, seshat_jupyter
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.tools.channels import actions, posts
actions.SETTLE_SECONDS = 0
session = seshat_jupyter.current_session()
open(me, "w").close()
while not (os.path.exists("a") and os.path.exists("b")):
    time.sleep(0.001)
for n in range(20):
    arguments = {"content": f"Run {n}", "dedupe_key": str(n)}
    assert not session.call_tool("create_channel_stimulus", arguments).is_error
    posts.threads(state_of(session))
"""


@pytest.fixture
def store():
    return ChannelStore(Path.cwd())


def test_stimuli_wait_merge_and_outlive_their_session(open_session, store, said, monkeypatch):
    monkeypatch.setattr(actions, "SETTLE_SECONDS", 100)
    session = open_session()
    post_as_person(state_of(session), "Train it")

    def queue(content, **arguments):
        return session.call_tool("create_channel_stimulus", {"content": content} | arguments).text

    queue("10%", progress_key="fit", thread_root_message_id=1)
    assert "replaces 1" in queue("90%", progress_key="fit", thread_root_message_id=1)
    assert "replaces" not in queue("Elsewhere", progress_key="fit", addressed_member_ids=["user"])
    queue("Draft", dedupe_key="idea")
    queue("Idea", dedupe_key="idea")
    assert "already says this" in queue("Idea", dedupe_key="idea")
    queue("Too late", expires_at_ms=int(time.time() + 150) * 1000)
    assert said(session) == [["Train it"]]
    session.close()
    store.dispatch(time.time() + 200)
    session = open_session()
    assert "already says this" in queue("Idea again", dedupe_key="idea")
    store.dispatch(time.time() + 200)
    assert said(session) == [["Train it", "90%"], ["@user Elsewhere"], ["Idea"]]


def test_a_stimulus_names_its_source_and_can_leave_its_thread(open_session, store):
    store.post(Draft("user", "Train it", True, "models"))
    session = open_session()

    def queue(**arguments):
        return session.call_tool("create_channel_stimulus", {"content": "Fitted"} | arguments).text

    assert "Give thread_root_message_id" in queue(visibility_hint="thread")
    assert "No thread or message" in queue(visibility_hint="main", thread_root_message_id=9)
    queue(visibility_hint="thread", thread_root_message_id=1, source_kind="job", source_ref="job-1")
    queue(visibility_hint="main", thread_root_message_id=1)
    store.dispatch(time.time() + 200)
    assert [[m.text for m in thread.messages] for thread in store.threads("models", 9, 9)] == [
        ["About thread 1: Fitted"],
        ["Train it", "Fitted\n\nSource: job job-1"],
    ]


def test_the_queue_is_capped_for_each_channel(store):
    for n in range(MAX_PENDING):
        store.queue(Draft("agent", str(n), False), 0)
    with pytest.raises(ChannelError, match="already wait"):
        store.queue(Draft("agent", "More", False), 0)
    store.queue(Draft("agent", "More", False, "other"), 0)
    assert len(store.dispatch(1)) == MAX_PENDING + 1


def test_a_deleted_thread_takes_its_stimuli_along(store):
    store.post(Draft("user", "Confidential", True))
    store.queue(Draft("agent", "Confidential too", False, thread=1), 0)
    store.delete(1, None)
    assert store.dispatch(1) == []
    assert b"Confidential" not in store.database.path.read_bytes()


def test_a_process_killed_in_a_dispatch_loses_and_repeats_nothing(open_session, store, said):
    texts = [f"Idea {n} ".ljust(5_000, "x") for n in range(40)]
    for text in texts:
        store.queue(Draft("agent", text, False), 0)
    before = store.database.path.read_bytes()
    with subprocess.Popen([sys.executable, "-c", HALFWAY], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().strip() == b"halfway"
        finally:
            process.kill()
    assert store.database.path.read_bytes() != before
    assert said(open_session()) == [[text] for text in texts]
    assert store.dispatch(time.time()) == []


def test_two_kernels_post_each_stimulus_once(open_session, said):
    with Kernel() as first, Kernel() as second:
        cells = {k: k.start(f"me = {me!r}{RACE}") for k, me in {first: "a", second: "b"}.items()}
        for kernel, cell in cells.items():
            assert kernel.finish(cell).ok, cell.text
    assert sorted(said(open_session())) == sorted([f"Run {n}"] for n in range(20))


def test_a_file_of_format_1_keeps_opening(open_session, store, said):
    """Never write channels-v1.sqlite again."""
    store.database.path.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("channels-v1.sqlite"), store.database.path)
    session = open_session()
    assert said(session) == [
        ["Why the dip, Zoë?", "Refunds.", "Waiting"],
        ["Idea"],
    ]
    question, answer, _ = store.thread(1, "sales", 9).messages
    assert (question.value_free, answer.value_free) == (True, False)
    assert answer.reactions == {"👍": ["user"]}
    again = session.call_tool("create_channel_stimulus", {"content": "Idea", "dedupe_key": "idea"})
    assert "already says this" in again.text
