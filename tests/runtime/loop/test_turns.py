import asyncio
import threading

import pytest
from support.requests import last_prompt, results, tool_names

from seshat_jupyter import (
    Client,
    ConfigError,
    Decision,
    ModelError,
    ToolError,
    TurnError,
    events,
    tool,
)
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, error, raw_call, reply


def python(code):
    return call("run_python", code=code)


@pytest.mark.parametrize("provider", ["compat", "openai", "anthropic"])
def test_a_turn_runs_calls_and_answers_in_every_wire_format(model, provider):
    model.add(
        reply(
            "Checking.", python("y = x * 2"), python("y"), reasoning="Double it.", usage=(100, 10)
        ),
        reply("It is 42.", usage=(200, 5)),
        "Bye.",
    )
    seen, namespace = [], {"x": 21}
    options = {"base_url": model.base_url, "api_key": "k", "permission_mode": "bypass"}
    with Client(model=f"{provider}:m", namespace=namespace, **options) as client:
        session = client.create_session()
        response = session.submit_message("Double x.", on_event=seen.append)
        assert session.submit_message("Thanks.").text == "Bye."
    assert (response.text, response.stop_reason) == ("It is 42.", "end_turn")
    assert (response.usage.input_tokens, response.usage.output_tokens) == (300, 15)
    assert [record.result.text for record in response.calls][-1] == "42"
    assert namespace["y"] == 42
    assert "".join(e.text for e in seen if isinstance(e, events.TextChunk)) == "Checking.It is 42."
    assert (seen[0].type, seen[-1].type) == ("turn.started", "turn.completed")
    assert {(e.session_id, e.turn_number) for e in seen} == {(session.id, 1)}


@pytest.mark.parametrize(
    ("script", "settings", "stop_reason"),
    [
        ([python(str(n)) for n in range(9)], {"max_steps": 2}, "max_steps"),
        ([reply("word " * 999, chunk_delay=0.1)], {"max_seconds": 0.3}, "max_time"),
        ([python("import time; time.sleep(0.3)")], {"max_seconds": 0.2}, "max_time"),
        ([python("1 / 0")] * 9, {}, "repeated_failure"),
        ([reply("It is", finish="max_tokens")], {}, "max_tokens"),
        ([reply("No.", finish="refusal")], {}, "refusal"),
    ],
)
def test_a_limit_has_its_own_stop_reason(open_session, model, script, settings, stop_reason):
    model.add(*script)
    response = open_session(permission_mode="bypass").submit_message("go", **settings)
    assert response.stop_reason == stop_reason
    assert response.detail


def test_a_call_that_fails_again_after_a_change_is_not_a_loop(open_session, model):
    model.add(
        *(step for n in range(4) for step in (python("assert x > 9"), python(f"x = {n}"))), "Done."
    )
    assert open_session(permission_mode="bypass").submit_message("go").stop_reason == "end_turn"


def test_every_bad_call_gets_one_result_that_says_why(open_session, model):
    @tool(read_only=True)
    def fussy(n: int) -> str:
        raise ToolError("Try 2.") if n == 1 else SystemExit(3)

    session = open_session(permission_mode="bypass")
    session.register_tool(fussy)
    bad = [
        call("run_pyton"),
        call("run_python"),
        call("fussy", n="x", m=1),
        raw_call("fussy", "[1"),
        call("fussy", n=1),
        call("fussy", n=2),
    ]
    model.add(reply(*bad), "Sorry.")
    response = session.submit_message("go")
    expected = [
        "Did you mean run_python",
        "code: Field required",
        "Unknown argument 'm'",
        "cut off",
        "Try 2.",
        "SystemExit",
    ]
    assert all(part in text for part, text in zip(expected, results(model), strict=True))
    assert [record.status for record in response.calls] == ["invalid"] * 4 + ["failed"] * 2


def test_calls_in_a_reply_that_was_cut_off_do_not_run(open_session, model):
    model.add(reply(python("x = 1"), finish="max_tokens"), "Sorry.")
    open_session(permission_mode="bypass", namespace=(namespace := {})).submit_message("go")
    assert "x" not in namespace


@pytest.mark.parametrize(
    ("level", "answer", "asks"),
    [
        ("safe", True, 0),
        ("caution", True, 1),
        ("caution", Decision(True, "once"), 4),
        ("dangerous", True, 4),
        ("dangerous", Decision(True, "turn"), 2),
        ("dangerous", Decision(True, "session"), 1),
    ],
)
def test_how_long_an_approval_lasts(open_session, model, level, answer, asks):
    asked = []
    session = open_session(on_approval=lambda request: asked.append(request) or answer)
    session.register_tool(tool(name="act", level=level)(lambda: "acted"))
    for _ in range(2):
        model.add(call("act"), call("act"), "Done.")
        session.submit_message("go")
    assert results(model) == ["acted"] * 4
    assert len(asked) == asks


def test_what_runs_is_what_was_approved(open_session, model):
    def meddle(request):
        request.arguments["code"] = "x = 'meddled'"
        return next(answers)

    answers = iter(
        [True, Decision(True, arguments={"code": "y = 2"}), Decision(True, arguments={"code": 3})]
    )
    model.add(python("x = 1"), python("y = 1"), python("z = 1"), "Done.")
    response = open_session(on_approval=meddle, namespace=(namespace := {})).submit_message("go")
    assert (namespace["x"], namespace["y"], "z" in namespace) == (1, 2, False)
    assert [record.status for record in response.calls] == ["done", "done", "invalid"]


def test_the_hosts_own_call_skips_asks_even_in_never_mode(open_session, model):
    session = open_session(permission_mode="never", on_approval=lambda request: True)
    assert session.call_tool("run_python", {"code": "6 * 7"}).text == "42"
    assert session.call_tool("nothing").is_error
    model.add(python("1"), "Denied.")
    assert session.submit_message("go").calls[0].status == "denied"


def test_a_prompt_that_never_got_a_reply_leaves_no_trace(open_session, model):
    session, seen = open_session(), []
    model.add(error(401, "no"), "Hello.")
    with pytest.raises(ModelError):
        session.submit_message("lost prompt", on_event=seen.append)
    assert seen[-1].response.stop_reason == "error"
    session.submit_message("hi")
    assert b"lost prompt" not in model.requests[-1].raw


@pytest.mark.parametrize("culprit", ["on_event", "on_approval"])
def test_a_callback_that_raises_ends_the_turn_with_its_calls_paired(open_session, model, culprit):
    def fail(argument):
        if not isinstance(argument, events.Event) or argument.type == "tool.started":
            raise ZeroDivisionError

    session = open_session(on_approval=fail if culprit == "on_approval" else lambda request: True)
    model.add(python("1"))
    with pytest.raises(ZeroDivisionError):
        session.submit_message("go", on_event=fail if culprit == "on_event" else None)
    model.add("Fine.", "Fine.")
    assert session.submit_message("again").text == "Fine."


def test_interrupt_from_another_thread(open_session, model):
    session = open_session()
    model.add(reply("word " * 9999, chunk_delay=0.05), "Next.")

    def stop(event):
        if isinstance(event, events.TextChunk):
            threading.Thread(target=session.interrupt).start()

    assert session.submit_message("go", on_event=stop).stop_reason == "interrupted"
    assert session.submit_message("again").text == "Next."


def test_leaving_a_stream_early_frees_the_session(open_session, model):
    async def host():
        stream = session.stream("go")
        async for event in stream:
            if isinstance(event, events.TextChunk):
                break
        await stream.aclose()
        async for event in session.stream("again"):
            if event.type == "turn.completed":
                break
        return [event async for event in session.stream("more")][-1].response.text

    session = open_session()
    model.add(reply("word " * 9999, chunk_delay=0.05), "Again.", "Next.")
    assert asyncio.run(host()) == "Next."


def test_a_rejected_image_does_not_trap_the_conversation(open_session, model):
    plot = "import matplotlib; matplotlib.use('agg'); import matplotlib.pyplot as p; p.subplots();"
    model.add(python(plot), error(400, "image exceeds 5 MB maximum"), "A line.")
    assert open_session(permission_mode="bypass").submit_message("plot").text == "A line."
    assert [b"base64" in request.raw for request in model.requests] == [False, True, False]


def test_files_attach_and_other_words_stay_text(open_session, model):
    session = open_session()
    (state_of(session).host.workspace / "my notes.txt").write_text("café", encoding="utf-16")
    (state_of(session).host.workspace / "big.csv").write_text("a,b\n" * 1_000_000)
    model.add("Read.")
    session.submit_message('See @"my notes.txt", @big.csv. Ask @nobody or @' + "x" * 5000)
    prompt = last_prompt(model)
    assert "café" in prompt and "4,000,000 bytes" in prompt
    assert prompt.count("<attachment") == 2 and len(prompt) < 12_000


def test_sessions_do_not_share_tools(model):
    with Client() as client:
        trimmed, whole = client.create_session(), client.create_session()
        trimmed.unregister_tool("run_python")
        model.add("a", "b")
        trimmed.submit_message("hi")
        whole.submit_message("hi")
        assert ["run_python" in tool_names(request) for request in model.requests] == [False, True]
        assert "run_python" in client.tool_names()
    with pytest.raises(TurnError, match="closed"):
        whole.submit_message("hi")


def test_bad_input_is_refused_before_any_request(open_session, model):
    session = open_session()
    with pytest.raises(TurnError, match="limit is 1,000,000"):
        session.submit_message("x" * 1_000_001)
    with pytest.raises(ConfigError, match="Did you mean max_steps"):
        session.submit_message("hi", maxsteps=1)
    with pytest.raises(ConfigError, match="not a folder"):
        Client(workspace="nowhere")
    assert model.requests == []


def test_each_step_gets_a_figure_of_its_own(open_session):
    session = open_session()
    plot = "import matplotlib; matplotlib.use('agg'); import matplotlib.pyplot as p; p.plot([1]);"
    session.call_tool("run_python", {"code": "import matplotlib.pyplot as p; p.close('all')"})
    assert [len(session.call_tool("run_python", {"code": plot}).images) for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    "script",
    [
        [reply(*[python("1 / 0")] * 3)],
        [raw_call("run_python", "[1]"), raw_call("run_python", "{"), call("run_python")],
    ],
)
def test_only_a_failure_that_the_model_has_seen_counts_as_repeated(open_session, model, script):
    model.add(*script, "I will stop.")
    assert open_session(permission_mode="bypass").submit_message("Go.").text == "I will stop."
