from seshat_jupyter.runtime.internals import state_of


def test_news_reaches_the_next_request_but_not_the_next_conversation(open_session, model):
    session = open_session()
    model.add("One.", "Two.")
    state_of(session).inbox.post("The job has ended.", "A job has ended.")
    session.submit_message("go")
    assert b"The job has ended." in model.requests[-1].raw
    state_of(session).inbox.post("Old news.", "Old news.")
    session.reset()
    session.submit_message("go")
    assert b"Old news." not in model.requests[-1].raw
