import pexpect
import pytest
from support.kernels import interpreter
from support.requests import results

from seshat_jupyter.testing import call, reply


def test_a_click_gets_past_queued_cells_which_keep_their_order(kernel, model):
    model.add(call("run_python", code="order.append(threading.current_thread().name)"), "Done.")
    kernel.run("import threading; order = []")
    asking = kernel.start("%agent go")
    queued = [kernel.start(f"order.append({n})") for n in (1, 2)]
    kernel.show_widget(asking)
    late = kernel.start("order.append(3)")
    assert "needs your approval" in asking.text
    kernel.click("Allow once")
    assert all(kernel.finish(cell).ok for cell in (asking, *queued, late))
    assert kernel.value("order") == ["MainThread", 1, 2, 3]
    assert [w["description"] for w in kernel.widgets.values() if "button_style" in w] == ["Undo"]
    assert kernel.run("%agent_undo --force").ok
    assert kernel.find_widget(description="Redo")
    model.add("Hello.")
    assert kernel.run("%agent hello").ok
    assert (asking.widget, kernel.widgets) == (None, {})


def test_without_widgets_it_falls_back_to_input(kernel, model):
    model.add(call("run_python", code="x = 1"), call("run_python", code="x = 2"), "Done.")
    kernel.run("import seshat_jupyter.kernel.dialog as p; p.FIRST_WIDGET_SECONDS = 0.2")
    cell = kernel.start("%agent go")
    assert "Allow run_python?" in kernel.type("maybe")["prompt"]
    kernel.type("y")
    kernel.type("n too risky")
    assert kernel.finish(cell).ok
    assert not kernel.find_widget(description="Deny")
    assert kernel.value("x") == 1
    assert "too risky" in results(model)[1]


def test_with_nobody_there_it_denies_and_says_how_to_allow(kernel, model):
    model.add(call("run_python", code="x = 1"), "I could not.")
    cell = kernel.run("%agent go", attended=False)
    assert "SESHAT_PERMISSION_MODE=bypass" in cell.text
    assert not kernel.value("'x' in globals()")
    assert not any(message["msg_type"] == "comm_open" for message in kernel.messages)


@pytest.mark.parametrize("moment", ["streaming", "waiting", "running", "awaiting"])
def test_interrupt_stops_the_turn_and_the_next_prompt_works(kernel, model, moment):
    sleep = "await asyncio.sleep(600)" if moment == "awaiting" else "time.sleep(600)"
    calls = [
        call("run_python", code=code)
        for code in ("1 + 1", f"print('be' + 'gun')\n{sleep}", "x = 1")
    ]
    model.add(reply("begun " * 5000, chunk_delay=0.05) if moment == "streaming" else reply(*calls))
    kernel.run("import asyncio, time")
    cell = kernel.start(
        "%agent go" if moment == "waiting" else "%agent --mode bypass go", stops=False
    )
    if moment == "waiting":
        kernel.show_widget(cell)
    else:
        kernel.until(lambda: "begun" in cell.text)
    kernel.manager.interrupt_kernel()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert cell.outputs[-1]["traceback"] == ["Interrupted."]

    model.add("Still here.")
    assert "Still here." in kernel.run("%agent again").text
    if moment in ("running", "awaiting"):
        done, interrupted, skipped = results(model)
        assert done == "2"
        assert interrupted.startswith("begun\nInterrupted")
        assert skipped.startswith("Not run")
    assert kernel.run("await asyncio.sleep(0)").ok


def test_terminal_ipython_asks_with_input(model, which):
    model.add(call("run_python", code="x = 6"), "It is set.")
    options = ["-m", "IPython", "--simple-prompt", "--colors=nocolor", "--ext=seshat_jupyter"]
    with pexpect.spawn(interpreter(which), options, encoding="utf-8", timeout=60) as terminal:
        for expected, typed in [
            ("In [1]", "%agent what is x?"),
            ("x = 6", None),
            ("[n] no: ", "e"),
            ("Run instead", "x = 7"),
            ("Run instead", ""),
            ("It is set.", None),
            ("In [2]", "x * 6"),
            ("42", "exit"),
        ]:
            terminal.expect_exact(expected)
            if typed is not None:
                terminal.sendline(typed)
        terminal.expect(pexpect.EOF)
    assert "x = 7" in results(model)[0]
