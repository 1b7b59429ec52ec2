"""The view model, and that cells, the sidebar and terminals all draw what it says."""

import io
import re

import comm
import pytest

from seshat_jupyter import ApprovalRequest, Preview, ToolResult, events
from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.results import CallRecord
from seshat_jupyter.views import cards
from seshat_jupyter.views.ask_cards import approval_card
from seshat_jupyter.views.cell import CellView
from seshat_jupyter.views.chat import ChatView, ask_item
from seshat_jupyter.views.forms import form_for
from seshat_jupyter.views.terminal import TerminalView
from seshat_jupyter.views.transcript import Transcript
from seshat_jupyter.views.widgets import family

CALL = ToolCall("1", "work", {})
ARGUMENTS = Preview('{\n  "path": "a.csv"\n}')


class Places:
    """Shows the same events in all three."""

    def __init__(self, *happenings):
        self._outputs, transcript, printed = {}, Transcript(lambda *_: None), io.StringIO()
        cell = CellView(self)
        terminal = TerminalView(shows_code_output=True, out=printed)
        for view in (cell, ChatView(transcript, dict), terminal):
            for event in happenings:
                view(event)
        cell.redraw()
        self.cell = [output["text/html"] for output in self._outputs.values()]
        self.sidebar, self.terminal = transcript.page()["items"], printed.getvalue()

    def draw(self, key, content, update):
        self._outputs[key] = content

    @property
    def open(self):
        return self.cell[0].startswith("<details open"), self.sidebar[0]["open"]


def ended(preview, status="done", result=None):
    return events.ToolEnded(CallRecord(CALL, preview, status, result or ToolResult("Fine.")))


def code(lines):
    return Preview("\n".join(["x = 1"] * lines), "python")


@pytest.mark.parametrize(
    ("preview", "status", "opened"),
    [
        (code(15), "done", True),
        (code(16), "done", False),
        (Preview("x" * 1_999, "python"), "done", True),
        (Preview("x" * 2_000, "python"), "done", False),
        (code(1), "not_run", False),
        (ARGUMENTS, "failed", False),
    ],
)
def test_cell_and_sidebar_fold_alike(preview, status, opened):
    assert Places(ended(preview, status)).open == (opened, opened)


def test_a_card_is_open_for_as_long_as_it_streams():
    streaming = (events.ToolStarted(CALL, ARGUMENTS), events.ToolProgress("1", "10%\r\x1b[1m90%"))
    during, after = Places(*streaming), Places(*streaming, ended(ARGUMENTS))
    assert during.open == (True, True)
    assert during.sidebar[0]["result"] == "90%" and ">90%</pre>" in during.cell[0]
    assert after.open == (False, False)
    assert after.sidebar[0]["result"] == "Fine."


@pytest.mark.parametrize("status", ["failed", "denied"])
def test_what_went_wrong_is_never_folded_away(status):
    shown = Places(ended(ARGUMENTS, status, ToolResult("No such file.", is_error=True)))
    assert ["No such file." in output for output in shown.cell] == [False, True]
    assert [item.get("text") for item in shown.sidebar] == [None, "No such file."]
    assert shown.sidebar[0]["result"] == ""
    assert shown.terminal == "No such file.\n"


def test_changes_read_the_same_everywhere():
    result = ToolResult("All.", remark="", changes=("größe: rows 4 → 2",), warnings=("Odd.",))
    shown = Places(ended(code(1), result=result))
    assert shown.terminal == "größe: rows 4 → 2\nWarning: Odd.\n"
    assert re.findall("<b>(?:<span.*?>)?(.*?)<", shown.cell[1]) == ["größe", "Warning: Odd."]
    assert shown.sidebar[1]["lines"] == [
        {"subject": "größe", "text": "rows 4 → 2", "tone": "plain", "rows": None},
        {"subject": "", "text": "Warning: Odd.", "tone": "warning", "rows": None},
    ]


@pytest.mark.parametrize(
    ("seen", "outcome", "changes"),
    [("nothing", "All.", 0), ("output", "Error.", 1), ("output_and_error", None, 1)],
)
def test_nothing_that_a_step_has_shown_is_repeated(seen, outcome, changes):
    result = ToolResult("All.", is_error=True, remark="Error.", changes=("x: created",))
    made = cards.finished(CallRecord(CALL, code(1), "failed", result), seen)
    assert (made.outcome and made.outcome.text, len(made.changes)) == (outcome, changes)


@pytest.mark.parametrize(
    ("tool", "language", "once_only", "labels"),
    [
        ("write_file", "diff", True, ["Accept", "Reject", "Accept edited"]),
        ("exit_plan_mode", "markdown", True, ["Approve plan", "Reject", "Accept edited"]),
        (
            "run_python",
            "python",
            False,
            ["Allow once", "Allow for this turn", "Allow for this session", "Deny", "Run edited"],
        ),
    ],
)
def test_cell_and_sidebar_offer_the_same_answers(tool, language, once_only, labels):
    request = ApprovalRequest("1", tool, {}, "caution", Preview("x", language), "", once_only)
    item, form = ask_item(request), form_for(request)
    buttons = [part.description for part in family(form.box) if hasattr(part, "on_click")]
    form.close()
    assert [label for label in buttons if label not in ("Edit", "Back")] == labels
    wider = [yes["label"] for yes in item["wider"]]
    assert [item["yes"], *wider, item["no"], item["yes_edited"]] == labels


def test_a_late_message_for_a_closed_form_is_not_reported(caplog):
    form = form_for(ApprovalRequest("1", "run_python", {}, "caution", Preview("x", "python"), ""))
    ids = [form.box.model_id, "another"]
    form.close()
    for id in ids:
        comm.get_comm_manager().get_comm(id)
    assert caplog.messages == ["No such comm: another"]


@pytest.mark.parametrize(
    ("target", "short"),
    [("shop.db", "Always allow shop.db"), ("/srv/data/exports/shop.db", "Always allow this")],
)
def test_a_pause_names_its_target_on_the_button_if_the_sidebar_has_room(target, short):
    request = ApprovalRequest("1", "run_python", {}, "dangerous", Preview("x"), target=target)
    [always] = approval_card(request).wider
    assert (always.label, always.short) == (f"Always allow {target}", short)
