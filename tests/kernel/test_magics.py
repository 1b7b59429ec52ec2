import json
import socket
import sys

import pytest
from support.kernels import Kernel, interpreter
from support.requests import last_prompt, results

from seshat_jupyter.testing import call, error, raw_call, reply

FRAME = "import pandas as pd\nsales = pd.DataFrame({'region': ['N', 'S'], 'revenue': [3, 9]})"


def test_prompts_arrive_as_typed(kernel, model):
    kernel.run("x = 5")
    for cell, prompt in [
        ("%agent what is x?", "what is x?"),
        ("%agent cost $x {print('RAN')}", "cost $x {print('RAN')}"),
        ('y = 1\nif y:\n    %agent isn\'t "x" # odd??', 'isn\'t "x" # odd??'),
        (
            "%%agent\n>>> {v: k for k, v in d.items()}\n... why?",
            ">>> {v: k for k, v in d.items()}\n... why?",
        ),
        ("%%agent it's all here?", "it's all here?"),
        ("%agent -- --model is what flag?", "--model is what flag?"),
    ]:
        model.add("Fine.")
        ran = kernel.run(cell)
        assert ran.ok, ran.text
        assert last_prompt(model).endswith(prompt)
        assert "RAN" not in ran.text
    assert kernel.run('s = """\n%agent why?\n"""').ok
    assert kernel.value("s") == "\n%agent why?\n"
    assert "Ask the agent" in kernel.run("%agent?").reply["payload"][0]["data"]["text/plain"]


def test_a_cell_magic_below_the_first_line_says_what_to_do(kernel, model):
    for above in ("# Revenue", "ran = True", "# One\n\n# Two"):
        cell = kernel.run(f"{above}\n%%agent --plan\nWhat's the total?")
        assert not cell.ok and "must be the first line" in cell.text
    assert kernel.run('text = """\n%%agent\n"""').ok
    assert not kernel.value("'ran' in dir()") and not model.requests


def test_fix_leaves_an_error_that_was_mended_or_deleted(kernel, model):
    def is_forgotten(**options):
        cell = kernel.run("%agent_fix", **options)
        return cell.ok and "no error to fix" in cell.text

    assert is_forgotten()
    kernel.run("rate = 1 / 0", cell_id="a")
    kernel.run("import math", cell_id="a")
    assert is_forgotten()
    kernel.run("rate = 1 / 0", cell_id="a")
    assert is_forgotten(metadata={"cellId": "b", "deletedCells": ["a"]})
    kernel.run("total = sum([1, 2, thre])")
    kernel.run("total = sum([1, 2, 3])")
    assert is_forgotten() and not model.requests

    kernel.run("rate = 1 / 0", cell_id="a")
    kernel.run("rate = 1 / 2", cell_id="another")
    kernel.run("print(total)")
    model.add("No.", "No.")
    assert not is_forgotten() and "ZeroDivisionError" in str(model.requests[0].body)


def test_each_turn_carries_the_namespace_recent_cells_and_the_conversation(kernel, model):
    kernel.run(FRAME)
    kernel.run("sales['profit'].sum()")
    model.add("There is no profit column.", "Yes.")
    kernel.run("%agent what is wrong? See @sales and mail me@example.org")
    prompt = last_prompt(model)
    for expected in (
        "revenue",
        "sales['profit'].sum()",
        "KeyError: 'profit'",
        '<attachment name="sales">',
    ):
        assert expected in prompt
    assert prompt.count("<attachment") == 1
    assert "get_ipython" not in prompt

    kernel.run("%%agent --to said\nsure?")
    first, second = (request.body["messages"] for request in model.requests)
    assert second[: len(first)] == first
    assert kernel.value("[said.text, said.stop_reason]") == ["Yes.", "end_turn"]
    assert "2 turns" in kernel.run("%agent_usage").text


def test_output_reaches_both_the_person_and_the_model(kernel, model):
    kernel.run(FRAME)
    steps = [
        "print('hello')\nsales",
        "sales.plot.bar();",
        "import asyncio\nawait asyncio.sleep(0, 7)",
        "!echo shell",
        "a = 1\n1 / 0",
        "exit()",
    ]
    model.add(
        reply(*(call("run_python", code=code) for code in steps)),
        reply("**South** wins.", usage=(900, 100)),
    )
    cell = kernel.run("%%agent --mode bypass\ngo")
    table, _, awaited, shell, failure, left = results(model)
    assert table.startswith("hello\n") and "revenue" in table
    assert (awaited, shell) == ("7", "shell")
    assert failure.startswith("line 2: 1 / 0\nZeroDivisionError: division by zero\n[Changed]\na:")
    assert "SystemExit" in left
    assert b"data:image/png;base64," in model.requests[-1].raw

    assert cell.ok
    assert sum("image/png" in data for data in cell.displays) == 1
    assert "<table" in cell.html and "<strong>South</strong>" in cell.html
    for expected in (
        "hello",
        "[run_python: done",
        "ZeroDivisionError",
        "**South** wins.",
        "tokens · cost unknown",
    ):
        assert expected in cell.text
    assert "Thinking" not in cell.text
    assert kernel.value("a") == 1


def test_hostile_output_is_bounded(kernel, model):
    steps = [
        "for _ in range(100_000): print('x' * 999)",
        "'y' * 100_000_000",
        "class Bad:\n    def __repr__(self): raise RuntimeError('no repr')\nbad = Bad()\nbad",
        "print('\\udcc3 survived')",
    ]
    model.add(
        reply(
            *(call("run_python", code=code) for code in steps), call("inspect_variable", name="bad")
        ),
        "Done.",
        "Again.",
    )
    cell = kernel.run("%agent --mode bypass go")
    printed, shown, unprintable, surrogate, inspected = results(model)
    assert "characters left out" in printed and len(printed) < 13_000 and len(shown) < 13_000
    assert "RuntimeError: no repr" in unprintable
    assert surrogate == "\ufffd survived"
    assert "Bad" in inspected
    assert cell.ok and len(json.dumps(cell.outputs)) < 600_000
    assert not any("traceback" in output for output in cell.outputs)
    assert kernel.run("%agent and @bad").ok


def test_bad_input_gives_one_line_and_loses_nothing(kernel, model):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1"
        cut = [reply("half an answer", cut=True)] * 3
        for source, script, expected in [
            ("%agent", [], "prompt is empty"),
            ("%%agent\n  ", [], "prompt is empty"),
            ("%%agent --modle x\nhi", [], "Unknown flag '--modle'"),
            ("%%agent --model\nhi", [], "--model needs a value"),
            ("%%agent --to 1x\nhi", [], "variable name"),
            ("%agent_mode bypas", [], "Did you mean bypass"),
            ("%agent --model antropic:x hi", [], "anthropic"),
            ("%agent --model anthropic:claude-haiku-4-5 hi", [], "ANTHROPIC_API_KEY"),
            ("%agent hi", [error(401, "bad key")], "key"),
            ("%agent hi", [error(404, "model not found")], "not found"),
            ("%agent hi", cut, "compat:"),
            ("%agent hi", [raw_call("run_python", '{"code": "x')] * 3, "same call failed"),
            (f"%agent_model --base-url {dead}\n%agent hi", [], "127.0.0.1"),
        ]:
            model.add(*script)
            cell = kernel.run(source)
            assert not cell.ok, source
            [line] = cell.outputs[-1]["traceback"]
            assert expected in line
    model.add("Back.")
    assert "Back." in kernel.run(f"%agent_model --base-url {model.base_url}\n%agent hi").text


def test_a_key_is_typed_masked_and_reaches_only_the_provider(kernel, model, home):
    key = "masked-key-0123456789"
    cell = kernel.start(
        f"%agent_model anthropic:claude-haiku-4-5 --base-url {model.base_url} --key --save"
    )
    assert kernel.type(key)["password"]
    assert kernel.finish(cell).ok
    model.add(error(401, f"invalid key {key}"))
    assert not kernel.run("%agent hi").ok
    assert key in str(model.requests[-1].headers)
    assert key not in str(kernel.messages) + str(model.requests[-1].raw)
    [kept] = [
        path for path in home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()
    ]
    assert kept.name == "keys.json"
    assert sys.platform == "win32" or kept.stat().st_mode & 0o077 == 0


def test_mode_changes_by_argument_widget_and_environment(kernel):
    mode = "__import__('seshat_jupyter').current_session().permission_mode"
    assert kernel.value(mode) == "on_request"
    kernel.run("%env SESHAT_PERMISSION_MODE=never")
    assert kernel.value(mode) == "never"
    kernel.run("%agent_mode onRequest")
    assert kernel.value(mode) == "on_request"
    assert kernel.run("%agent_mode").widget
    assert "Found no problems" in kernel.run("%agent_doctor").text


def test_tab_completion(kernel):
    kernel.run("sales = 1; open('sample.csv', 'w').close()")
    assert kernel.complete("%agent_mode by") == ["%agent_mode bypass"]
    assert kernel.complete("%%agent --t") == ["%%agent --to"]
    assert "%%agent --model anthropic:claude-opus-5-6" in kernel.complete(
        "%%agent --model anthropic:c"
    )
    assert kernel.complete("%%agent\nplot @sa") == [
        "%%agent\nplot @sales",
        "%%agent\nplot @sample.csv",
    ]
    assert "%agent_usage" in kernel.complete("%agent_u")
    assert "sales" in kernel.complete("sal")


@pytest.mark.parametrize("again", ["%load_ext", "%reload_ext"])
def test_loading_is_light_offline_and_safe_to_repeat(model, monkeypatch, again):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")
    with Kernel(
        command=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    ) as kernel:
        kernel.run(
            "import sys; before = set(sys.modules); sockets = []\n"
            "sys.addaudithook(lambda name, _: name.startswith('socket.') and sockets.append(name))"
        )
        assert kernel.run("%load_ext seshat_jupyter").ok
        assert kernel.value("sockets") == []
        assert {
            name.partition(".")[0] for name in kernel.value("list(set(sys.modules) - before)")
        } <= {"seshat_jupyter", "IPython"}
        model.add("One.", "Two.")
        kernel.run("%agent first")
        assert kernel.run(f"{again} seshat_jupyter").ok
        assert kernel.run("%agent second?").text.count("Two.") == 1
        assert b"One." in model.requests[-1].raw
        kernel.run("%unload_ext seshat_jupyter")
        assert not kernel.run("%agent third").ok


def test_an_answer_without_calls_loads_nothing_that_only_calls_need(kernel, model):
    for_calls = {
        "seshat_jupyter.kernel.dialog",
        "seshat_jupyter.policy.intent",
        "seshat_jupyter.runtime.calls.executor",
        "seshat_jupyter.runtime.execution.steps",
        "seshat_jupyter.views.cards",
    }
    model.add("Hello.", call("run_python", code="x = 1"), "Done.")
    assert "Hello." in kernel.run("%agent hi").text
    unused = {*for_calls, "httpx", "mdit_py_plugins"}
    assert not unused & set(kernel.value("list(__import__('sys').modules)"))
    kernel.show_widget(cell := kernel.start("%agent set x"))
    kernel.click("Allow once")
    assert kernel.finish(cell).ok
    assert for_calls <= set(kernel.value("list(__import__('sys').modules)"))


def test_a_question_in_the_cell_that_loads_the_extension_is_asked(model, which):
    plain = [interpreter(which), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    with Kernel(command=plain) as kernel:
        model.add("One.", "Two.", "Three.")
        cell = kernel.run(
            "%load_ext seshat_jupyter\nx = 1\n%agent What is wrong with @x?\nlen?\n"
            "for _ in 'ab':\n    %agent And $x, really??"
        )
        assert cell.ok and "Three." in cell.text, cell.text
        assert b"What is wrong with @x?" in model.requests[0].raw
        assert last_prompt(model).endswith("And $x, really??")
        assert "number of items" in cell.reply["payload"][0]["data"]["text/plain"]
        assert "int" in kernel.run("x?").reply["payload"][0]["data"]["text/plain"]
        model.add(error(400, "Refused"))
        kernel.run("%unload_ext seshat_jupyter")
        failed = kernel.run("%load_ext seshat_jupyter\n%agent Why?")
        assert not failed.ok and "Refused" in failed.text
        assert "not found" in kernel.run("Why?").text


def test_the_python_api_works_inside_a_kernel(kernel, model):
    model.add(call("where"), "Sync.", call("where"), "Async.")
    cell = kernel.run(
        "import threading\n"
        "from seshat_jupyter import Client, tool\n"
        "@tool(read_only=True)\n"
        "def where() -> str:\n"
        "    return threading.current_thread().name\n"
        "with Client() as client:\n"
        "    client.register_tool(where)\n"
        "    session = client.create_session()\n"
        "    print(session.submit_message('a').text)\n"
        "    print([event async for event in session.stream('b')][-1].response.text)"
    )
    assert cell.text.split() == ["Sync.", "Async."]
    assert results(model) == ["MainThread", "MainThread"]


def test_an_error_from_before_loading_can_be_fixed(model):
    model.add(call("run_python", code="1 / 1"), "Fixed.")
    with Kernel(
        command=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    ) as kernel:
        kernel.run("1 / 0")
        assert kernel.run("%load_ext seshat_jupyter\n%agent_fix --mode bypass").ok
    assert "ZeroDivisionError" in str(model.requests[0].body)
