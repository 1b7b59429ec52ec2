from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.loop.repair import repair_task
from seshat_jupyter.runtime.loop.start import run_task
from seshat_jupyter.store.log import list_sessions
from seshat_jupyter.views.chat import logged_items


def title():
    return next(list_sessions()).title


def test_a_repair_goes_by_the_persons_words(open_session, model):
    model.add("Hm.", "No.")
    state, heard = state_of(open_session()), []
    run_task(state, repair_task("1 / 0", "Error: no", "", "use floats", {}), heard.append, {})
    shown = logged_items(reversed(list(state.conversation.path())), state.tools)[0]["text"]
    assert title() == shown == heard[0].prompt == "%agent_fix use floats"
    assert b"Fix the cell that failed" in model.requests[0].raw


def test_a_title_is_the_first_prompt_however_late_and_else_the_first_call(open_session, model):
    session = open_session()
    conversation = state_of(session).conversation
    session.configure(max_steps=5)
    conversation.save()
    assert title() == "No prompt yet"
    for _ in range(60):
        conversation.add("aside", usage={})
    session.call_tool("list_variables")
    assert title() == "%agent_call list_variables"
    model.add("Hello.")
    session.submit_message("Say hello.")
    assert title() == "Say hello."
