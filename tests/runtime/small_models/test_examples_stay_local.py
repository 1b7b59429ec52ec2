import pandas as pd
import pytest

from seshat_jupyter.runtime.internals import state_of


@pytest.mark.parametrize(
    ("label", "privacy", "made"),
    [("local:a", "secrets", True), ("local:a", "schema", False), ("ollama:a", "secrets", False)],
)
def test_examples_are_made_for_the_embedded_model_and_reach_no_wire_or_log(
    open_session, model, make_small, home, label, privacy, made
):
    session = open_session(namespace={"t": pd.DataFrame({"town": ["Ulverston"]})}, privacy=privacy)
    state = state_of(session)
    make_small(session, label=label)
    model.add("Hello.")
    session.submit_message("Greetings")
    blocks = state.conversation.messages[0].blocks
    assert any("Ulverston" in block.examples for block in blocks) is made
    logs = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    for written in (logs, model.requests[0].raw):
        assert b"Greetings" in written and b"Ulverston" not in written
