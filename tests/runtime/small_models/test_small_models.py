"""Every slip here was seen from a real small model."""

from pathlib import Path

import pandas as pd
import pytest
from support.requests import last_prompt, results, tool_names

from seshat_jupyter import tool
from seshat_jupyter.core.messages import CallResult, Reason
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.small_models.code_checks import find_slip, with_imports
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.testing import call, raw_call, reply


def fence(code):
    return f"```python\n{code}\n```"


@pytest.fixture
def namespace():
    return {"pd": pd, "df": pd.DataFrame({"a": [1, 2, 3]})}


@pytest.fixture
def session(open_session, namespace, make_small):
    session = open_session(namespace=namespace, permission_mode="bypass")
    make_small(session, sees_images=False)
    return session


def ran(response):
    return [record.result.text for record in response.calls if record.status == "done"]


@pytest.mark.parametrize(
    "slip",
    [
        "Sure:\n" + fence("print(df.a.sum())") + "\nOutput: 999",
        "```\ndf.a.sum().item()",
        "print(df.a.sum())",
        '<tool_call>[{"name": "run_python", "arguments": {"code": "print(df.a.sum())"}}]'
        "</tool_call>",
        '{"name": "run_python", "arguments": {"code": "print(df.a.sum())"}}',
        call("run_python", code="total = df.a.sum()"),
        reply(*[call("run_python", code="print(df.a.sum())")] * 30),
    ],
)
def test_code_runs_once_however_it_is_written(session, model, slip):
    model.add(slip, "It is 6.")
    response = session.submit_message("Sum?")
    assert [text.splitlines()[0] for text in ran(response)] == ["6"]
    assert response.text == "It is 6."
    assert b"Output: 999" not in model.requests[-1].raw


@pytest.mark.parametrize(
    "text", ["North", "Total: 5", "It is 6 (six).", "Use this:\n" + fence("df.a") + "\nIt is 6."]
)
def test_an_answer_is_not_mistaken_for_code(session, model, text):
    model.add(fence("print(6)"), text)
    response = session.submit_message("Sum?")
    assert (response.text, len(response.calls)) == (text, 1)


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        (fence("data = {'a': [7]}\ndf = pd.DataFrame(data)\nprint(df.a.sum())"), "made-up rows"),
        (fence("df = pd.read_csv('sales.csv')"), "already loaded in: df"),
        (raw_call("run_python", '{"code": "print(df'), "cut off"),
        ('<tool_call>{"name": "run_python", "argu', "cut off"),
        (reply("```python\ndf = df[", finish="max_tokens"), "cut off"),
    ],
)
def test_a_slip_is_sent_back_and_never_runs(session, model, slip, told):
    model.add(slip, fence("print(df.a.sum())"), "It is 6.")
    response = session.submit_message("Sum?")
    assert told in response.calls[0].result.text
    assert ran(response) == ["6"]


@pytest.mark.parametrize(
    "code",
    [
        "df = pd.DataFrame(df.a * 2)",
        "a = df.a.tolist()\ndf = pd.DataFrame({'a': a})",
        "other = pd.DataFrame({'a': [1]})",
        "df.to_csv('new.csv')\npd.read_csv('new.csv')",
        "pd.read_sql('select 1', connection)",
    ],
)
def test_sound_code_is_no_slip(code, namespace):
    assert find_slip(code, namespace) is None


def test_the_same_failing_code_runs_only_once(session, model, namespace):
    namespace["tries"] = []
    model.add(*[fence("tries.append(1); df.b")] * 9)
    assert session.submit_message("Sum?").stop_reason == "repeated_failure"
    assert namespace["tries"] == [1]


def test_an_answer_after_an_error_is_sent_back_once_and_then_flagged(session, model):
    model.add(fence("df.b"), "It is 999.", fence("print(df.a.sum())"), "It is 6.")
    assert session.submit_message("Sum?").text == "It is 6."
    model.add(fence("df.c"), "It is 999.", "It really is 999.")
    response = session.submit_message("Sum?")
    assert response.stop_reason == "repeated_failure"
    assert "Do not rely on it" in response.detail


def test_an_answer_with_no_code_is_flagged(session, model):
    seen = []
    model.add("It is 999.")
    session.submit_message("Sum?", on_event=seen.append)
    assert any(event.type == "notice" and "No code ran" in event.text for event in seen)


def test_a_model_that_cannot_see_is_told_that_its_plot_worked(session, model):
    model.add(fence("__import__('matplotlib').use('agg')\ndf.plot()"), "It rises.")
    session.submit_message("Plot it.")
    assert results(model) == ["Done: 1 chart drawn and shown to the user."]


def test_the_prompt_is_short_with_at_most_four_tools(session, model):
    for number in range(9):
        session.register_tool(tool(name=f"extra_{number}")(lambda: None))
    model.add("Hello.")
    session.submit_message("Hi")
    [request] = model.requests
    assert len(tool_names(request)) == 4 and "run_python" in tool_names(request)
    assert len(request.body["messages"][0]["content"]) < 400


def test_a_forgotten_import_is_added_to_the_code_that_runs(session, model):
    model.add(fence("print(np.median(df.a))"), "It is 2.")
    [record] = session.submit_message("Median?").calls
    assert record.preview.text == "import numpy as np\nprint(np.median(df.a))"
    assert record.status == "done"


def test_a_standard_module_is_imported_unless_importing_it_does_something():
    assert with_imports("os.sep, this.s", {}) == "import os\nos.sep, this.s"


@pytest.mark.parametrize(
    "code",
    ["pd.NA", "stats = df.describe()\nstats.a", "import numpy as np\nnp.e", "lambda np: np.a", "("],
)
def test_a_name_that_is_taken_is_not_imported(code, namespace):
    assert with_imports(code, namespace) == code


def test_project_instructions_come_once_and_without_tags(session, model):
    Path("AGENTS.md").write_text("Use euros.\nQuestion: who?")
    model.add("Hello.", "Hello.")
    session.submit_message("Hi")
    assert "\n  Use euros.\n  Question: who?" in last_prompt(model)
    assert "<" not in last_prompt(model)
    session.submit_message("Hi")
    assert "euros" not in last_prompt(model)


def test_repeating_code_that_worked_does_not_discredit_the_answer(session, model):
    model.add(*[fence("print(df.a.sum())")] * 3, "It is 6.")
    response = session.submit_message("Sum?")
    assert (response.text, response.stop_reason, ran(response)) == ("It is 6.", "end_turn", ["6"])


@pytest.fixture
def fenced(session, monkeypatch):
    state = state_of(session)
    provider = state.host.models.get(choose_model(state.settings))
    prepare = provider.prepare

    async def without_tools(*arguments):
        return (await prepare(*arguments))._replace(calls_tools=False)

    monkeypatch.setattr(provider, "prepare", without_tools)
    return session


def told_of(session):
    blocks = (b for message in state_of(session).conversation.messages for b in message.blocks)
    return [block for block in blocks if isinstance(block, CallResult)]


def test_what_failed_code_changed_is_taken_back_before_the_retry(fenced, model, namespace):
    model.add(fence("df['a'] *= 10\ndf.b"), fence("df['a'] *= 10\nprint(df.a.sum())"), "It is 60.")
    fenced.submit_message("Scale and sum.")
    assert namespace["df"].a.tolist() == [10, 20, 30]
    assert told_of(fenced)[-1].text == "60"


def test_a_step_that_worked_is_never_taken_back(fenced, model, namespace):
    model.add(*map(fence, ["x = 1", "y = 2\ndf.b", "print(x)"]), "It is 1.")
    fenced.submit_message("Go.")
    assert namespace["x"] == 1


def test_code_that_ran_on_counts_as_failed_so_it_is_not_shown_again(fenced, model):
    model.add(reply("```python\nx = 1\nx = 1\nx =", finish="max_tokens"), fence("print(1)"), "1.")
    fenced.submit_message("Go.")
    assert told_of(fenced)[0].reason == Reason("failed")


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("t['net pay'].astype(float).sum()", "not plain numbers: '1,200', 'unknown'. For numbers"),
        ("t[['NetPay', 'town']]", "no column 'town'. Nearest: ' Town'"),
        ("t['pay_total']", "no column 'pay_total'. Nearest: 'net pay'"),
        ("t[' Town'].astype(float)", None),
        ("t['api_key'].astype(float)", None),
    ],
)
@pytest.mark.parametrize("privacy", ["secrets", "schema"])
def test_a_failed_cast_or_key_is_explained(session, model, namespace, code, hint, privacy):
    keys = [f"k{n}Zq81xWv0pLm3" for n in range(3)]
    columns = {"net pay": ["1,200", "7", "unknown"], " Town": [*"abc"], "api_key": keys}
    namespace["t"] = pd.DataFrame(columns)
    model.add(fence(code), fence("print(1)"), "It is 1.")
    session.submit_message("Go.", privacy=privacy)
    told = results(model)[0]
    if hint and privacy != "schema":
        assert hint in told
    else:
        assert not any(words in told for words in ("is text", "Nearest", "1,200", keys[1]))


def test_a_model_that_writes_fences_reads_its_output_and_no_bookkeeping(fenced, model):
    session, state = fenced, state_of(fenced)
    steps = ["x = 4\nprint(x)", "x = 4\nprint(x)", "df['b']", "df = pd.read_csv('no.csv')"]
    model.add(*map(fence, [*steps, "df.plot()"]), "Done.")
    session.submit_message("Go.")
    blocks = [block for message in state.conversation.messages for block in message.blocks]
    told = [block for block in blocks if isinstance(block, CallResult)]
    assert blocks[0].lists_variables
    assert (told[0].text, told[2].text) == ("4", "KeyError: 'b'")
    assert [result.reason for result in told] == [
        None,
        Reason("repeated"),
        Reason("failed"),
        Reason("failed", "df"),
        Reason("only_charts"),
    ]


def test_a_figure_that_would_be_dropped_is_printed(session, model):
    model.add(fence("df.a.sum()\ndf.head()\nlen(df)"), "6 and 3.")
    assert [text.split() for text in ran(session.submit_message("Sum and count?"))] == [["6", "3"]]
