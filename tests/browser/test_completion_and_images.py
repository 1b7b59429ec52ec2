"""Inline completion, images in the chat, and the forms that must not lose what was entered."""

import base64
import io

import pytest
from PIL import Image
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import error, reply

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

LOAD = "import pandas as pd\nsales = pd.DataFrame({'region': ['north'], 'amount': [5]})"
# Ends when the test makes the file.
WAIT = "import os, time\nwhile not os.path.exists({path!r}): time.sleep(0.05)"
GIVE = """(target, [how, name, type, data]) => {
    const files = new DataTransfer();
    files.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], name, {type}));
    const usual = {bubbles: true, cancelable: true};
    target.dispatchEvent(how === 'paste'
        ? new ClipboardEvent(how, {...usual, clipboardData: files})
        : new DragEvent(how, {...usual, dataTransfer: files}));
}"""


def give(target, how, name, kind, content):
    target.evaluate(GIVE, [how, name, kind, base64.b64encode(content).decode()])


def picture(size, kind):
    Image.new("RGB", size, "teal").save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_ghost_text_streams_is_accepted_and_never_outlives_its_place(
    open_notebook, model, tmp_path
):
    on = model.environment() | {"SESHAT_INLINE_COMPLETION": "true"}
    wait = WAIT.format(path=str(go := tmp_path / "go"))
    notebook = open_notebook(LOAD, "", "", "sales[]", "", wait, environment=on)
    page, keys = notebook.page, notebook.page.keyboard
    ghost = page.locator(".jp-GhostText")
    notebook.run(0)
    expect(page.locator(".jp-InputPrompt").first).to_contain_text("1")
    notebook.wait_until_idle()

    model.add(reply("```python\nsales.groupby('region') .amount .sum()\n```", chunk_delay=0.1))
    notebook.type_in(1, "sales.gro")
    expect(ghost).to_have_text("upby('region') .amount .sum()")
    expect(page.locator(".jp-GhostText-streamingIndicator")).to_have_count(0)
    assert b"amount (int" in model.requests[0].raw
    keys.type("up")
    expect(ghost).to_have_text("by('region') .amount .sum()")
    page.wait_for_timeout(400)
    assert len(model.requests) == 1
    keys.press("Tab")
    assert notebook.sources()[1] == "sales.groupby('region') .amount .sum()"

    model.add(reply("total = " + "1 + " * 100, chunk_delay=0.05))
    notebook.type_in(2, "total =")
    expect(ghost).to_contain_text("1 + 1")
    keys.press("Enter")
    assert model.hung_up.wait(30)
    expect(ghost).to_have_count(0)

    model.add("sales['amount']")
    notebook.type_in(3, "")
    keys.press("ArrowLeft")
    keys.insert_text("'")
    expect(ghost).to_have_text("amount'")
    keys.press("ArrowRight")
    expect(ghost).to_have_count(0)

    asked = len(model.requests)
    notebook.run(5)
    expect(page.locator(".jp-InputPrompt").nth(5)).to_contain_text("*")
    notebook.type_in(4, "busy")
    page.wait_for_timeout(500)
    go.touch()
    notebook.wait_until_idle()
    model.add(error(401, "No such key"))
    keys.insert_text(" =")
    expect(page.locator(".jp-toast-message", has_text="rejected the API key")).to_be_visible()
    assert len(model.requests) == asked + 1

    sidebar = Sidebar(notebook)
    sidebar.tab("Settings")
    sidebar.panel.get_by_label("Suggest code as I type").uncheck()
    expect(sidebar.panel).to_contain_text("is sent to compat:scripted")


def test_the_model_form_and_the_composer_lose_nothing(open_notebook, model, tmp_path):
    wait = WAIT.format(path=str(go := tmp_path / "go"))
    notebook = open_notebook(wait, environment={"SESHAT_HOME": str(tmp_path)})
    sidebar, page = Sidebar(notebook), notebook.page
    model.add(error(401, "No such key"), "OK", "A teal square.")
    sidebar.log.get_by_label("Provider").select_option("compat")
    sidebar.log.get_by_label("Base URL").fill(model.base_url)
    (remember := sidebar.log.get_by_label("Remember")).check()
    (key := sidebar.log.get_by_label("API key")).fill("mistyped-key-123")
    key.press("Enter")
    expect(sidebar.log).to_contain_text("rejected the API key")
    expect(sidebar.log).not_to_contain_text("%agent")
    expect(key).to_have_value("mistyped-key-123")
    expect(key).to_be_focused()
    expect(remember).to_be_checked()
    assert not (tmp_path / "keys.json").exists()
    key.fill(model.api_key)
    key.press("Enter")
    expect(sidebar.log).to_contain_text("Ask about your data")
    expect(sidebar.log).not_to_contain_text("rejected")
    assert model.api_key in (tmp_path / "keys.json").read_text()

    composer = sidebar.panel.locator(".seshat-composer")
    give(sidebar.prompt, "paste", "chart.png", "image/png", picture((300, 200), "PNG"))
    give(sidebar.log, "drop", "photo.webp", "image/webp", picture((4_000, 1_000), "WEBP"))
    give(sidebar.log, "drop", "cut.png", "image/png", b"not one")
    expect(composer).to_contain_text("cut.png cannot be read")
    expect(composer.locator("img")).to_have_count(2)
    notebook.run(0)
    (plan := composer.get_by_label("Plan first")).check()
    sidebar.ask("What is this?")
    expect(plan).not_to_be_checked()
    expect(composer.locator("img")).to_have_count(0)
    sidebar.button("Cancel").click()
    go.touch()
    notebook.wait_until_idle()
    notebook.save()
    page.reload()
    notebook.wait_until_idle()
    sidebar = Sidebar(notebook)
    expect(sidebar.prompt).to_have_value("What is this?")
    expect(plan).to_be_checked()
    expect(composer.locator("img")).to_have_count(2)

    def set_privacy(level):
        sidebar.tab("Settings")
        sidebar.panel.get_by_label("Privacy").select_option(level)
        sidebar.tab("Chat")

    plan.uncheck()
    set_privacy("schema")
    sidebar.prompt.press("Enter")
    expect(sidebar.log).to_contain_text("no image is sent")
    expect(composer.locator("img")).to_have_count(2)
    set_privacy("secrets")
    sidebar.prompt.press("Enter")
    sidebar.finishes_with("A teal square.")
    expect(sidebar.log.locator(".seshat-output img")).to_have_count(2)
    parts = model.requests[2].body["messages"][-1]["content"]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    sizes = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size for url in urls]
    assert sizes == [(300, 200), (1568, 392)]
