import numpy as np
import pandas as pd
import pytest
from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter.core.messages import CallResult, Reason
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.data.tables import spread
from seshat_jupyter.providers.local.fences import as_plain_chat
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.small_models.questions import is_question
from seshat_jupyter.runtime.state.models import choose_model

EMBEDDED = {"small": True, "calls_tools": False, "label": "local:a"}


def shops():
    columns = {
        " pay": ["1,200", "90", "none", "8", "2", "1"],
        "kind ": [' "big"', ' "small"', ' "big"', ' "big"', ' "big"', ' "big"'],
        "open": ["1h 30m", "2h", "9m", "1h", "1h", "1h"],
        "tags": ["1", "1, 14", "4", "14", None, "4, 1"],
        "mixed": ["1,000", 5, "2,000", "3", "4", "5"],
        "year": range(2000, 2006),
    }
    return pd.DataFrame(columns)


@pytest.fixture
def namespace():
    return {"t": shops()}


@pytest.fixture
def session(open_session, namespace, monkeypatch):
    session = open_session(namespace=namespace, permission_mode="bypass")
    provider = state_of(session).host.models.get(choose_model(state_of(session).settings))
    prepare = provider.prepare

    async def as_embedded(*arguments):
        return (await prepare(*arguments))._replace(**EMBEDDED)

    monkeypatch.setattr(provider, "prepare", as_embedded)
    return session


@pytest.fixture
def ask(session, model):
    def ask(prompt, *steps, **settings):
        model.add(*(f"```python\n{code}\n```" for code in steps), "Done.")
        session.submit_message(prompt, **settings)
        blocks = (b for message in state_of(session).conversation.messages for b in message.blocks)
        return [block for block in blocks if isinstance(block, CallResult)][-len(steps) :]

    return ask


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("What is the change in price?\nRound to two decimal places.", True),
        ("From 2000 on, which shop sold most?", True),
        ("Could you plot revenue by year?", True),
        ("And in Leeds?", True),
        ("Calculate the mean price.", True),
        ("Calculate the margin as a new column.", False),
        ("Which rows are duplicates? Drop them.", False),
        ("Find the outliers and remove them.", False),
        ("Can you convert pay to numbers?", False),
        ("Round the prices.", False),
        ("Kannst du die leeren Zeilen löschen?", False),
    ],
)
def test_a_question_is_told_from_a_request(prompt, expected):
    model = ModelInfo("a", 8_192, 512)._replace(**EMBEDDED)
    assert is_question(prompt, model) is expected
    assert not is_question(prompt, model._replace(calls_tools=True))


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("print(t['pay'].max())", "1200.0"),
        ("print(t.describe().shape[1])", "3"),
        ("print(len(t.query('pay > 10')))", "2"),
        ("print(f\"{t.loc[t.kind == 'big', 'open'].max()}\")", "90.0"),
        ("print(t.groupby('kind')['pay'].sum().idxmax())", "big"),
        ("print((t['pay'] == 'none').sum())", "1"),
        ("print(t['pay'].str.len().max())", "5"),
        ("print(pd.to_timedelta(t['open']).max())", "0 days 02:00:00"),
        ("print(t['mixed'].notna().sum())", "6"),
        ("print((t['tags'] == '1').sum())", "1"),
        ("t['tags'] = t['tags'].str.split(', ')\nprint(t.explode('tags')['tags'].nunique())", "3"),
        ("t['year'] += 1\nprint(t.year.min())", "2001"),
        ("t = t[t.year > 2003]\nprint(len(t))", "2"),
        ("t.dropna(inplace=True)\nprint(len(t))", "5"),
        ("u = t\ndel u['year']\nprint(u.shape)", "(6, 5)"),
    ],
)
def test_a_question_is_answered_as_if_the_table_were_tidy_and_leaves_it(
    ask, namespace, code, printed
):
    [told] = ask("What is it?", code)
    assert told.text.strip() == printed
    pd.testing.assert_frame_equal(namespace["t"], shops())


def test_a_request_changes_the_table_and_no_copy_is_there_to_imitate(ask, session, namespace):
    ask("What is the top pay?", "print(t['pay'].max())")
    ask("Add one to each year.", "t['year'] += 1")
    assert namespace["t"].year.min() == 2001
    chat = as_plain_chat(state_of(session).conversation.messages)
    assert chat[1].text == "```python\nprint(t['pay'].max())\n```"
    assert " pay (float)" in chat[0].text and "' pay' (text)" in chat[4].text


def test_the_unit_of_a_number_is_told(ask, session):
    ask("Which is open longest?", "print(1)")
    assert "in minutes" in state_of(session).conversation.messages[0].blocks[0].examples


def test_a_copy_takes_no_name_of_the_persons_and_copies_do_not_pile_up(ask, namespace):
    namespace["_t"] = "mine"
    for _ in range(2):
        ask("What is the top pay?", "print(t['pay'].max())")
    assert namespace["_t"] == "mine"
    assert sorted(name for name in namespace if name.startswith("_t")) == ["_t", "_t2"]


def test_made_up_rows_are_still_refused(ask):
    first, _ = ask("What is the sum?", "t = pd.DataFrame({'a': [1]})\nprint(t)", "print(1)")
    assert "made-up rows" in first.text


def test_under_schema_privacy_the_table_is_kept_and_no_value_is_told(ask, namespace, model):
    ask("How many?", "t = t[t['kind'] == 'Big']\nprint(len(t))", privacy="schema")
    pd.testing.assert_frame_equal(namespace["t"], shops())
    assert b"small" not in model.requests[-1].raw


@pytest.mark.parametrize(
    ("prompt", "code", "doubt"),
    [
        (
            "How many?",
            "print((t['kind'] == 'BIG').sum())",
            "never 'BIG'. It has values such as 'big'",
        ),
        ("What is the mean?", "print('mean:', t[t.year < 0].year.mean())", "missing value"),
    ],
)
def test_a_doubt_sends_the_model_back_once(ask, prompt, code, doubt):
    first, second = ask(prompt, code, f"pass\n{code}")
    assert doubt in first.text and first.reason == Reason("failed")
    assert not second.is_error


def test_a_later_step_goes_on_with_the_same_copy_and_a_later_question_does_not(ask, namespace):
    steps = "t = t[t['pay'] < 50]\nprint('ok')", "print(t['pay'].max(), t['open'].max())"
    assert ask("What is the top pay?", *steps)[-1].text.strip() == "8.0 60.0"
    assert ask("And overall?", steps[1])[-1].text.strip() == "1200.0 120.0"
    pd.testing.assert_frame_equal(namespace["t"], shops())


def test_rewritten_code_that_is_repeated_runs_once(ask):
    told = ask("What is the top pay?", *["print(t['pay'].max())"] * 2)
    assert told[-1].reason == Reason("repeated")


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        ("300 m", "1.5 km"),
        ("300 (m)", "1.5 (km)"),
        ("$300", "€2"),
        ("1,300", "1,5"),
        ("1,300", "ten"),
        ("1,300", 7),
        ("1,300", "9007199254740993"),
        ("1h 30m", "90"),
    ],
)
def test_a_rare_spelling_outside_the_sample_keeps_the_column_as_it_is(ask, namespace, usual, rare):
    namespace["t"] = table = pd.DataFrame({"far": [usual] * 50_000}, dtype=object)
    row = min(set(range(len(table))).difference(*spread(len(table), 4_000)))
    code = f"print(type(t['far'][0]).__name__, t['far'][{row}])"
    assert not ask("What is it?", code)[0].text.startswith("str")
    table.loc[row, "far"] = rare
    assert ask("What is it now?", code)[0].text.strip() == f"str {rare}"


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_rare_comma_or_gap_is_read(ask, namespace, dtype):
    cells = ["1"] * 50_000
    row = min(set(range(len(cells))).difference(*spread(len(cells), 4_000)))
    cells[row : row + 3] = "2,000", "n/a", None
    namespace["t"] = pd.DataFrame({"n": cells}, dtype=dtype)
    assert ask("What is the sum?", "print(int(t['n'].sum()))")[0].text.split()[0] == "51997"


def test_only_the_columns_that_are_tidied_take_memory(ask, namespace):
    ask("How many?", "print(len(t), t['year'].max())")
    assert "_t" not in namespace
    ask("What is the top pay?", "print(t['pay'].max())")
    assert np.shares_memory(namespace["_t"]["year"].to_numpy(), namespace["t"]["year"].to_numpy())


AS_EMBEDDED = f"""\
import seshat_jupyter.core.model as m
def new(*a, usual=m.ModelInfo.__new__, **k):
    return usual(*a, **k)._replace(**{EMBEDDED})
m.ModelInfo.__new__ = new"""


def test_in_a_kernel_a_rewritten_step_is_undone_and_replays_with_no_model(
    model, which, monkeypatch
):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    load = "import pandas as pd\nt = pd.DataFrame({' pay': ['1,200', '90'], 'n': [1, 2]})"
    steps = "print(t['pay'].max())", "t.loc[0, 'n'] = 5\nprint(t['pay'].sum() + t['n'].sum())"
    table, untouched = "t.to_dict('list')", {" pay": ["1,200", "90"], "n": [1, 2]}
    with Kernel(which) as kernel:
        kernel.run(AS_EMBEDDED)
        editor = Editor(kernel)
        editor.add(load)
        for undo in (True, False):
            model.add(*(f"```python\n{code}\n```" for code in steps), "Done.")
            if undo:
                kernel.run("%agent What is the top pay?")
                assert kernel.value("_t['pay'].tolist()") == [1200, 90]
                kernel.run("%agent_undo")
                assert kernel.value("'_t' in globals()") is False
            else:
                editor.add("%%agent\nWhat is the total?")
            assert kernel.value(table) == untouched
    requests = len(model.requests)
    with Kernel(which) as editor.kernel:
        replayed = editor.run_all()[1].text
        assert "1200" in replayed and "1297" in replayed and "Stale" not in replayed
        assert editor.kernel.value(table) == untouched
    assert len(model.requests) == requests


def test_a_secret_is_not_offered_as_a_near_value(ask, namespace, model):
    token = "ghp_" + "aB3dE6gH9" * 4
    namespace["t"] = pd.DataFrame({"note": [f"note {n}" for n in range(50)] + [token]})
    first, _ = ask("How many?", "print((t['note'] == 'x').sum())", "print(1)")
    assert "is never 'x'" in first.text
    assert token not in first.text and token.encode() not in model.requests[-1].raw


def test_rows_that_are_kept_for_a_later_step_are_tidy_too(ask):
    steps = "rows = t.loc[t.year < 2002]\nprint(len(rows))", "print(rows['pay'].max())"
    assert ask("What is the top pay?", *steps)[-1].text.strip() == "1200.0"
