import json

import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect
from support.requests import results

from seshat_jupyter.testing import call, reply

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]


def step(name):
    return call("run_python", code=f"ran.append({name!r})")


def test_every_button_under_run_all(open_notebook, model, which):
    model.add(
        step("once"), step("denied"), step("unedited"), step("turn"), step("turn too"), "First."
    )
    model.add(step("session"), "Second.", step("session too"), "Third.")
    notebook = open_notebook(
        "ran = []", "%agent one", "ran.append('cell')", "%agent two", "%agent three", "print(ran)",
        which=which,
    )  # fmt: skip
    waiting = notebook.page.locator(".jupyter-widgets .seshat-card")
    notebook.run_all()

    expect(waiting).to_contain_text("ran.append('once')")
    notebook.button("Allow once").click()
    expect(waiting).to_contain_text("denied")
    notebook.page.get_by_placeholder("Why not").press_sequentially("use the median")
    notebook.page.keyboard.press("Enter")
    expect(waiting).to_contain_text("unedited")
    notebook.button("Edit").click()
    notebook.page.locator(".seshat-editor textarea").fill("ran.append('edited')")
    notebook.button("Run edited").click()
    expect(waiting).to_contain_text("'turn'")
    notebook.button("Allow for this turn").click()
    expect(waiting).to_contain_text("'session'")
    notebook.button("Allow for this session").click()

    order = ["once", "edited", "turn", "turn too", "cell", "session", "session too"]
    expect(notebook.output(5)).to_have_text(str(order))
    assert "use the median" in results(model)[1]
    assert "ran.append('edited')" in results(model)[2]

    saved = notebook.save()
    assert json.dumps(saved.cells).count("widget-view") == 3  # Each turn's Undo button.
    assert "Allow once" not in json.dumps(saved)
    assert "Third." in HTMLExporter().from_notebook_node(saved)[0]
    notebook.page.reload()
    expect(notebook.output(1).locator(".seshat-card")).to_have_count(5)
    expect(notebook.output(1)).to_contain_text("First.")


def test_interrupt_ends_the_wait_and_cancels_queued_cells(open_notebook, model, which):
    model.add(step("never"), "Still here.")
    notebook = open_notebook(
        "ran = []", "%agent one", "ran.append('queued')", "%agent two", "ran", which=which
    )
    notebook.run_all()
    expect(notebook.button("Deny")).to_be_visible()
    notebook.command("notebook:interrupt-kernel")
    expect(notebook.output(1)).to_contain_text("Interrupted.")
    expect(notebook.button("Deny")).to_have_count(0)
    notebook.wait_until_idle()
    notebook.run(3)
    expect(notebook.output(3)).to_contain_text("Still here.")
    notebook.run(4)
    expect(notebook.output(4)).to_contain_text("[]")


def test_model_and_tool_text_is_inert_and_maths_is_typeset(open_notebook, model):
    beacon = model.base_url + "/beacon.png"
    markup = (
        f"<img src='{beacon}' onerror='window.attacked = 1'><script>window.attacked = 1</script>"
    )
    text = f"From $5 to $10, and $x^2$. {markup} ![alt]({beacon})\n\n```sh\necho $HOME $PATH\n```"
    model.add(
        call("run_python", code=f"print({markup!r}); raise ValueError({markup!r})"), reply(text)
    )
    notebook = open_notebook("%%agent --mode bypass\ngo")
    fetched = []
    notebook.page.on("request", lambda request: fetched.append(request.url))
    notebook.run_all()
    output = notebook.output(0)
    expect(output).to_contain_text("tokens")
    expect(output.locator("mjx-container")).to_have_count(1)
    expect(output).to_contain_text("From $5 to $10")
    expect(output).to_contain_text("echo $HOME $PATH")
    expect(output.locator("img, script")).to_have_count(0)
    assert notebook.page.evaluate("window.attacked") is None
    assert beacon not in fetched


def test_a_key_typed_in_the_form_is_used_and_never_saved(open_notebook, model):
    key = "typed-in-the-form-0123456789"
    model.add("Hello.")
    notebook = open_notebook("%agent_model", "%agent hi")
    notebook.run(0)
    notebook.page.locator(".widget-password input, .jupyter-widgets input[type=password]").fill(key)
    notebook.page.keyboard.press("Tab")
    expect(notebook.page.get_by_placeholder("Key received")).to_have_value("")
    notebook.button("Use this model").click()
    expect(notebook.output(0)).to_contain_text("with a key")
    notebook.run(1)
    expect(notebook.output(1)).to_contain_text("Hello.")
    assert model.requests[-1].headers["authorization"] == f"Bearer {key}"
    saved = json.dumps(notebook.save())
    assert "PasswordModel" in saved
    assert key not in saved
