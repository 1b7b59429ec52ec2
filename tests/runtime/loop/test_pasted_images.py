import pytest

from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.messages import Image
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.loop.start import run_task
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.views.chat import logged_items

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.mark.parametrize(("name", "sees"), [("deepseek:flash", True), ("deepseek:pro", False)])
def test_an_image_is_sent_and_resumed_or_both_are_told(open_session, model, name, sees):
    model.add("Hm.")
    settings = {"model": name, "base_url": model.base_url, "api_key": "k"}
    session, heard = open_session(**settings), []
    task = Task("What is it?", images=(Image("image/png", PIXEL),))
    run_task(state_of(session), task, heard.append, {})
    sent = model.requests[0].raw.decode()
    assert (PIXEL in sent, "cannot see" in sent) == (sees, not sees)
    assert any(isinstance(e, Notice) and "cannot see" in e.text for e in heard) is not sees

    session.close()
    (later := open_session(**settings)).resume(session.id)
    state = state_of(later)
    items = logged_items(reversed(list(state.conversation.path())), state.tools)
    assert items[0]["text"] == "What is it?"
    assert (PIXEL in str(items)) is sees
