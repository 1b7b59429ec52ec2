import os
import shutil

import nbformat
import pytest
from playwright.sync_api import expect
from support.isolation import REPOSITORY
from support.models import model_path

pytestmark = [pytest.mark.browser, pytest.mark.model, pytest.mark.timeout(600)]

MODEL = os.environ.get("QUICKSTART_MODEL", "smollm2-1.7b")


def test_with_no_key_a_real_model_proposes_code_and_answers(open_notebook, lab, tmp_path):
    # In a folder of its own, as `local` takes the best model that it finds.
    (tmp_path / model_path(MODEL).name).symlink_to(model_path(MODEL))
    environment = {"SESHAT_MODELS_DIR": str(tmp_path)}
    shutil.copytree(REPOSITORY / "notebooks" / "data", lab.root / "data", dirs_exist_ok=True)
    cells = nbformat.read(REPOSITORY / "notebooks" / "quickstart.ipynb", as_version=4).cells
    load, question, *_ = (cell.source for cell in cells if cell.cell_type == "code")
    notebook = open_notebook(load, question, environment=environment)
    notebook.run_all()
    output = notebook.output(1)
    expect(output.locator(".seshat-card")).to_contain_text("sales", timeout=240_000)
    notebook.button("Allow for this turn").click()
    expect(output).to_contain_text("· free ·", timeout=240_000)
    expect(output.locator(".jp-RenderedText").first).to_contain_text("New South Wales")
    expect(output).to_contain_text(f"local:{MODEL}")
