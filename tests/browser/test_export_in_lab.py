import nbclient
import nbformat
import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]


def test_a_mended_notebook_is_exported_as_the_editor_has_it(open_notebook):
    notebook = open_notebook("price = 100", "print(price * rate)", "%agent_verify", "%agent_export")
    notebook.run(2)
    expect(notebook.output(2)).to_contain_text("Cell 2 (print(price * rate)) fails with NameError")
    notebook.type_in(0, "\nrate = 2")
    notebook.run_all()
    expect(notebook.output(3)).to_contain_text("Wrote")
    expect(notebook.output(2)).to_contain_text("passed")
    expect(notebook.output(3)).not_to_contain_text("saved file")

    assert nbformat.read(notebook.path, as_version=4).cells[0].source == "price = 100"
    plain = nbformat.read(notebook.path.with_stem(f"{notebook.path.stem}-plain"), as_version=4)
    nbformat.validate(plain)
    assert nbclient.execute(plain, kernel_name="python3").cells[1].outputs[0].text == "200\n"
