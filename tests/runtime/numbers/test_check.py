import subprocess
import sys
from pathlib import Path

import pytest
from support.requests import everything_sent, last_prompt, results

from seshat_jupyter import Client, ModelError
from seshat_jupyter.cli import main
from seshat_jupyter.core.numbers import Number, for_the_log, from_the_log
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, error, reply, when_sent_back
from seshat_jupyter.views.chat import logged_items

MEAN = call("run_python", code="print('mean', 931 / 7000)")


@pytest.fixture
def session(open_session):
    return open_session(permission_mode="bypass")


def unsourced(response):
    return [number.text for number in response.numbers if not number.source]


def test_a_sourced_answer_costs_no_request_and_names_its_step(session, model):
    model.add(MEAN, "The mean is 13.3% in the 250 shops.")
    response = session.submit_message("Mean of my 250 shops?")
    assert len(model.requests) == 2
    assert response.numbers == (
        Number("13.3%", 12, 17, "Step 1, run_python: print('mean', 931 / 7000)\nmean 0.133"),
        Number("250", 25, 28, "Your prompt\nMean of my 250 shops?"),
    )


@pytest.mark.parametrize("figure", ["8.76", "876", "4,317", "6.2", "6,200", "7,076"])
def test_the_names_and_sizes_of_files_are_no_source_for_other_figures(session, model, figure):
    Path("run-4317.csv").write_bytes(b"x" * 876)
    Path("orders.csv").write_bytes(b"x" * 6200)
    model.add(f"The statistic is {figure}.")
    assert unsourced(session.submit_message("What is it?")) == [figure]


def test_a_files_size_has_the_listing_as_its_source(session, model):
    Path("a.csv").write_bytes(b"x" * 876)
    Path("b.csv").write_bytes(b"x" * 6200)
    model.add("One has 876 bytes. The other has 6.2 kB.")
    numbers = session.submit_message("How large are my files?").numbers
    assert [number.source.partition("\n")[0] for number in numbers] == ["The context"] * 2


def test_a_cells_id_and_a_notebooks_name_are_no_source(session, model):
    heading = "'run4317.ipynb: Cell 1, code index=0 id=ab' + str(2 * 438) + 'cd'"
    model.add(call("run_python", code=f"print({heading})"), "It is 876, or 4,317.")
    assert unsourced(session.submit_message("What is it?")) == ["876", "4,317"]


def test_the_model_is_sent_back_and_its_correction_is_the_answer(session, model):
    seen = []
    model.add(MEAN, "It is -0.13.", when_sent_back("It is 0.13."))
    response = session.submit_message("Mean?", on_event=seen.append)
    assert "gives -0.13." in last_prompt(model)
    assert (response.text, unsourced(response)) == ("It is 0.13.", [])
    assert [e.text for e in seen if e.type == "response.completed"] == ["", "", "It is 0.13."]


def test_it_is_sent_back_once_a_turn_and_its_own_figure_never_becomes_a_source(session, model):
    seen = []
    for turn in (1, 2):
        model.add("The mean is 24.57.")
        response = session.submit_message("Mean?", on_event=seen.append)
        assert (len(model.requests), unsourced(response)) == (2 * turn, ["24.57"])
    assert [e.text for e in seen if e.type == "notice"][-1] == "No source was found for 24.57."


@pytest.mark.parametrize(
    "laundering",
    [
        call("run_python", code="print(24.57)"),
        call("history_search", pattern="mean"),
        call("read_file", path="cell.txt"),
    ],
)
def test_a_made_up_figure_that_comes_back_through_a_tool_has_no_source(session, model, laundering):
    kept = "#> Mean: 24.57\nOutput: The mean price is 24.57.\n"
    (state_of(session).host.workspace / "cell.txt").write_text(kept)
    model.add("The mean price is 24.57.", when_sent_back(laundering), "It is 24.57.")
    response = session.submit_message("Mean?")
    assert "24.57" in results(model)[0]
    assert unsourced(response) == ["24.57"]


def test_a_small_model_gets_the_output_and_the_question_again(session, model, make_small):
    make_small(session)
    model.add(MEAN, "It is -0.13.")
    assert unsourced(session.submit_message("Mean?")) == ["-0.13"]
    assert last_prompt(model).endswith("Output:\nmean 0.133\n\nQuestion: Mean?")


def test_a_summary_is_no_source_but_what_it_replaced_still_is(session, model):
    model.add(reply(MEAN, usage=(10, 10)), reply("It is 0.133, or 77.7.", usage=(10, 10)))
    session.submit_message("Mean?")
    model.add(reply("Yes. " * 900, usage=(19_000, 10)), "They found 77.7.", "Still 0.133, or 77.7.")
    session.submit_message("Sure?", context_window=20_000)
    response = session.submit_message("Again?", context_window=20_000)
    assert "They found 77.7." in everything_sent(model)
    assert [n.source[:34] for n in response.numbers] == ["Step 1, run_python, 2 turns earlie", ""]


def test_an_undone_turn_is_no_source(session, model):
    model.add(MEAN, "Done.", "It was 0.133.")
    session.submit_message("Mean?")
    session.undo()
    assert unsourced(session.submit_message("What was it?")) == ["0.133"]


def test_a_subagent_cannot_vouch_for_a_figure_that_it_made_up(session, model):
    model.add_for("the errand", "Of 830 rows, 412 are bad.")
    model.add(call("agent", type="general", task="the errand: 830 rows"), "412 are bad.")
    response = session.submit_message("Delegate.")
    assert "Of 830 rows, 412 are bad." in results(model)[0]
    assert unsourced(response) == ["412"]


@pytest.mark.parametrize(
    "second", [error(400, "No."), "", reply("It i", finish="max_tokens"), reply(finish="refusal")]
)
def test_the_first_answer_stands_if_there_is_no_second(session, model, second):
    model.add("It is 24.57.", when_sent_back(second), "Hello.")
    response = session.submit_message("Mean?")
    assert (response.text, response.stop_reason) == ("It is 24.57.", "end_turn")
    assert unsourced(response) == ["24.57"]
    assert session.submit_message("Hi").text == "Hello."


@pytest.mark.parametrize("limit", [{"max_steps": 1}, {"max_turn_tokens": 50_000}])
def test_a_limit_does_not_cost_the_answer(session, model, limit):
    model.add(reply("It is 24.57.", usage=(49_000, 900)))
    response = session.submit_message("Mean?", **limit)
    assert (response.stop_reason, unsourced(response)) == ("end_turn", ["24.57"])
    assert len(model.requests) == 1


def test_a_failure_after_more_work_is_not_hidden(session, model):
    model.add("It is 24.57.", when_sent_back(MEAN), error(400, "No."))
    with pytest.raises(ModelError):
        session.submit_message("Mean?")


def test_under_schema_privacy_a_guess_learns_nothing_from_the_check(session, model):
    hidden = call("run_python", code="print(round(sum(range(20)) * 0.0007, 3))")
    model.add(hidden, "It is 0.133, or 0.255.")
    assert unsourced(session.submit_message("Mean?", privacy="schema")) == ["0.133", "0.255"]


def test_the_context_is_named_but_not_quoted(session, model):
    (state_of(session).host.workspace / "AGENTS.md").write_text("Our confidential target is 740.")
    model.add("The target is 740.")
    assert [n.source for n in session.submit_message("Target?").numbers] == ["The context\n740"]


def test_a_composed_answer_is_checked_and_the_model_is_told(session, model):
    model.add(MEAN, call("emit_output", content="Mean 0.133, SD 8.13."), "So 8.13.")
    response = session.submit_message("Mean?")
    assert "No source was found for 8.13." in results(model)[-1]
    assert unsourced(response) == ["8.13", "8.13"]
    assert all(response.text[n.start : n.end] == n.text for n in response.numbers)


def test_a_resumed_conversation_has_the_marks_and_not_the_withdrawn_answer(session, model):
    model.add(MEAN, "It is 55.5.", when_sent_back("It is 0.133, or 77.7."))
    session.submit_message("Mean?")
    session.close()
    with Client() as client:
        state = state_of(client.create_session(resume=session.id))
        items = logged_items(reversed(list(state.conversation.path())), state.tools)
    [answer] = [item for item in items if item["kind"] == "answer"]
    marks = [(mark["text"], mark["sourced"]) for mark in answer["marked"]["marks"].values()]
    assert marks == [("0.133", True), ("77.7", False)]
    assert items[-1] == {"kind": "notice", "text": "No source was found for 77.7."}


def test_stored_numbers_follow_a_redacted_answer_and_bad_ones_are_left_out():
    stored = for_the_log([Number("77", 20, 22)])
    assert from_the_log(stored, "[secret] is 77") == (Number("77", 12, 14),)
    for bad in (5, {"version": 2, "rows": [["77", 0, 2, ""]]}, {"version": 1, "rows": [7, ["77"]]}):
        assert from_the_log({"numbers": bad}, "77") == ()


def test_a_program_that_reads_stdout_gets_only_the_answer_that_stands(model, capsys):
    model.add("It is 55.5.", when_sent_back("It is 77.7."))
    assert main(["ask", "Mean?"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "It is 77.7.\n"
    assert "check 55.5" in printed.err and "No source was found for 77.7." in printed.err


def test_an_answer_with_no_digits_loads_no_matcher(model):
    model.add("North.")
    code = (
        "import sys, seshat_jupyter as s\n"
        "with s.Client() as client: print(client.create_session().submit_message('Where?'))\n"
        "print([name.split('.')[-1] for name in sys.modules if 'runtime.numbers.' in name])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "North.\n['check']\n", done.stderr
