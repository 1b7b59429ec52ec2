import pytest
from playwright.sync_api import expect
from support.requests import tool_names

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]


def test_panels_change_the_session_and_read_as_text_without_their_kernel(open_notebook, model, lab):
    model.add("Hello.")
    notebook = open_notebook(
        "%agent_mode", "%agent_tools kernel", "%agent hi\n%agent_config permission_mode"
    )
    notebook.run(0)
    notebook.run(1)
    notebook.page.get_by_label("never: Never ask").check()
    notebook.page.get_by_label("load_table").uncheck()
    expect(notebook.output(1)).to_contain_text("It was removed from this session.")
    expect(notebook.output(0).get_by_text("Permission mode never")).to_be_hidden()
    notebook.run(2)
    expect(notebook.output(2)).to_contain_text("permission_mode is never")
    assert "load_table" not in tool_names(model.requests[0])

    saved = notebook.save()
    del saved.metadata["widgets"]
    assert "It was removed from this session." in str(saved.cells[1].outputs)
    lab.stop_kernels()
    reopened = open_notebook(*saved.cells)
    expect(reopened.output(0).get_by_text("Permission mode never")).to_be_visible()
    expect(reopened.output(1).get_by_text("It was removed from this session.")).to_be_visible()
