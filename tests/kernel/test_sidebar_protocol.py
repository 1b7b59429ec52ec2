"""A real kernel, and a stand-in for the page that speaks the sidebar's protocol."""

import json
import uuid
from pathlib import Path

import nbformat
import pytest
from support.kernels import Cell
from support.requests import last_prompt

from seshat_jupyter.kernel.link import COMM, PROTOCOL
from seshat_jupyter.testing import call, reply

ACT = '__import__("IPython").get_ipython()._seshat_extension.act()'
SECRET = "hunter2-Zq8x4Lm0Pw7"


def python(code):
    return call("run_python", code=code)


def code_cell(source):
    return {
        "id": uuid.uuid4().hex[:8], "cell_type": "code", "source": source,
        "metadata": {}, "outputs": [], "execution_count": None,
    }  # fmt: skip


class FakeTab:
    """It interrupts the kernel, in place of a reply, once it has done the call `stop_after`."""

    def __init__(self, kernel, *sources):
        self.kernel, self.path = kernel, "a.ipynb"
        self.cells = list(map(code_cell, sources))
        self.heard, self.stop_after = [], None
        self._handle, kernel._handle = kernel._handle, self._hear
        self.introduce()
        self.request("sync", wake=True)
        self.request("configure", name="permission_mode", value="bypass", save=False)

    @property
    def sources(self):
        return [cell["source"] for cell in self.cells]

    @property
    def states(self):
        return [news["state"] for news in self.heard if news["type"] == "state"]

    def introduce(self):
        self._post(type="here", path=self.path, root=str(Path.cwd()))

    def reload(self):
        self._post(type="gone")
        self.kernel.client.session.session = uuid.uuid4().hex
        self.introduce()

    def request(self, method, **arguments):
        id = uuid.uuid4().hex
        self._post(type="request", protocol=PROTOCOL, id=id, method=method, arguments=arguments)
        answer = self.kernel.until(lambda: [news for news in self.heard if news.get("id") == id])[0]
        assert "error" not in answer, answer
        return answer["result"]

    def start(self, name, ticket="t", **action):
        content = {"code": ACT, "silent": True, "allow_stdin": True, "stop_on_error": False}
        metadata = {"seshat": {"name": name, "ticket": ticket, **action}}
        message = self.kernel.client.session.msg("execute_request", content, metadata=metadata)
        self.kernel.client.shell_channel.send(message)
        id = message["header"]["msg_id"]
        self.kernel.cells[id] = Cell(id)
        return self.kernel.cells[id]

    def act(self, name, **action):
        assert (done := self.kernel.finish(self.start(name, **action))).ok, done.reply

    def ask(self, prompt, ticket="t", **focus):
        self.act("ask", ticket=ticket, prompt=prompt, focus={"active": None} | focus)

    def undo(self):
        self.act("reverse", direction="undo", force=False)

    def shown(self):
        return json.dumps(self.request("sync", wake=True)["items"], ensure_ascii=False)

    def _post(self, **data):
        self.kernel._send(COMM, data)

    def _hear(self, message):
        if message["content"].get("comm_id") != COMM:
            self._handle(message)
            return
        self.heard.append(news := message["content"]["data"])
        if news["type"] == "roll":
            self.introduce()
        elif news["type"] == "call":
            result = getattr(self, f"_{news['method']}")(**news["arguments"])
            if news["method"] == self.stop_after:
                self.stop_after = None
                self.kernel.manager.interrupt_kernel()
            else:
                self._post(type="reply", id=news["id"], result=result)

    def _read(self):
        return {"cells": self.cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}

    def _outline(self):
        return {"cells": [{k: c[k] for k in ("id", "cell_type", "source")} for c in self.cells]}

    def _land(self, cells):
        self.cells += [c for c in cells if c["id"] not in {known["id"] for known in self.cells}]

    def _replace(self, before, after, expected, cells):
        known = {cell["id"]: cell for cell in self.cells} | cells
        self.cells = [known[id] for id in after]


@pytest.fixture
def tab(kernel):
    return FakeTab(kernel, "a = 1")


def test_outputs_land_as_they_were_shown_whatever_json_cannot_carry(tab, model):
    shows = (
        "from IPython.display import clear_output, display\n"
        "print('frame 1'); clear_output(wait=True); print('frame 2'); clear_output(wait=True)\n"
        "d = {'n': 1, 'x': float('nan')}\n"
        "display({'application/json': d, 'image/gif': b'GIF'}, raw=True)\n"
        "d['n'] = 2; clear_output(wait=True)"
    )
    model.add(python(shows), python("raise ValueError('bad \\ud83d')"), "Done.")
    tab.ask("Show.")
    (shown,) = [output.get("data") for output in tab.cells[1]["outputs"]]
    assert shown.pop("image/gif").strip() == "R0lG"
    assert shown == {"application/json": {"n": 1, "x": None}}
    assert tab.cells[2]["outputs"][0]["evalue"] == "bad \ufffd"
    tab.kernel.run("get_ipython()._seshat_extension.host.feed.say('half \\ud83d')")
    assert "half \ufffd" in tab.shown()


def test_secrets_reach_neither_the_notebook_nor_the_model(tab, model):
    tab.kernel.run(f"api_key = {SECRET!r}")
    tab.cells.append(unsaved := code_cell("password = 'Xk29-unsaved-77Qp'"))
    shows = (
        "display({'application/json': {'a': [api_key]}, 'text/latex': api_key}, raw=True)\n"
        "for letter in api_key: print(letter, end='')"
    )
    model.add(python(shows), "Done.")
    tab.ask("Show.", active=unsaved["id"], selection="Xk29-unsaved-77Qp")
    assert len(tab.cells[2]["outputs"]) == 2
    assert SECRET not in json.dumps(tab.cells[2]) + tab.shown()
    assert b"Xk29" not in model.requests[0].raw


def test_what_a_stop_cuts_short_can_still_be_undone(tab, model):
    model.add(python("b = 2"), reply("Done " * 400, chunk_delay=0.05))
    tab.stop_after = "land"
    tab.ask("Set it.")
    assert tab.sources == ["a = 1", "b = 2"]
    tab.undo()
    assert tab.sources == ["a = 1"]


def test_a_stop_while_a_repair_is_written_can_be_undone_and_adds_no_copy(tab, model):
    model.add(python("a = 2"), "Mended.")
    focus = {"active": tab.cells[0]["id"], "source": "a = 1"}
    fixing = tab.start("fix", prompt="Fix.", focus=focus, error="ValueError: no")
    [waiting, *_] = tab.kernel.until(lambda: [ask for s in tab.states for ask in s["asks"]])
    tab.stop_after = "replace"
    tab.request("answer", id=waiting["id"], allow=True)
    tab.kernel.finish(fixing)
    assert tab.sources == ["a = 2"] and "Stopped" in tab.shown()
    tab.undo()
    assert tab.sources == ["a = 1"]

    model.add(python("a = 3"), "Mended.")
    tab.heard.clear()
    fixing = tab.start("fix", ticket="u", prompt="Fix.", focus=focus, error="ValueError: no")
    tab.kernel.until(lambda: any(state["asks"] for state in tab.states))
    tab.kernel.manager.interrupt_kernel()
    tab.kernel.finish(fixing)
    assert tab.sources == ["a = 1", "a = 3"] and not tab.states[-1]["asks"]


def test_undo_finds_the_notebook_after_a_reload_and_a_rename(tab, model):
    model.add(python("b = 2"), "Done.")
    tab.ask("Set it.")
    tab.reload()
    tab.path = "renamed.ipynb"
    tab.introduce()
    tab.undo()
    assert tab.sources == ["a = 1"]


def test_a_queued_mention_keeps_its_cell_and_a_page_learns_what_has_started(tab, model):
    model.add(python("for n in range(50): display(n)"), "Done.")
    meant = tab.cells[0]["id"]
    tab.cells.insert(0, code_cell("landed = 'meanwhile'"))
    tab.ask("Explain @cell:1", ticket="mine", mentioned={"1": meant})
    assert f"@cell:1 is cell 2, index=1 id={meant}" in last_prompt(model)
    page = tab.request("sync", wake=True)
    assert page["more"] and page["started"] == ["mine"]
    versions = [state["version"] for state in tab.states]
    assert versions == sorted(set(versions)) and page["state"]["version"] > versions[-1]


def test_cells_queued_behind_a_stopped_turn_still_run(tab, model):
    model.add(reply("On " * 400, chunk_delay=0.05))
    turn = tab.start("ask", prompt="Count.", focus={})
    queued = tab.kernel.start("1 + 1")
    tab.kernel.until(lambda: '"answer"' in json.dumps(tab.heard))
    tab.kernel.manager.interrupt_kernel()
    assert tab.kernel.finish(turn).ok and tab.kernel.finish(queued).ok
    assert "interrupted" in tab.shown()


def test_a_cell_that_was_put_back_by_hand_is_no_conflict(tab, model):
    edit = {"notebook_path": "a.ipynb", "cell_id": tab.cells[0]["id"]}
    nbformat.write(nbformat.v4.new_notebook(), "a.ipynb")
    model.add(*(call("notebook_edit", **edit, new_source=f"a = {n}") for n in (2, 3)), "Done.")
    tab.ask("Raise it twice.")
    assert tab.sources == ["a = 3"]
    for typed, expected in (("a = 4", "You have changed"), ("a = 1", "Undid")):
        assert "Undid" not in tab.shown()
        tab.cells[0]["source"] = typed
        tab.undo()
        assert expected in tab.shown() and tab.sources == [typed]


def test_only_an_undo_that_can_be_forced_offers_that(tab, model):
    def refusal():
        tab.undo()
        last = tab.request("sync", wake=True)["items"][-1]
        return last["text"], last["force"]

    assert refusal() == ("There is nothing to undo in this kernel.", None)
    model.add(call("run_python", code="b = 1"), "Set.")
    tab.ask("Set b.")
    tab.kernel.run("b = 2")
    text, force = refusal()
    assert force == "undo" and "You have changed b" in text and "--force" not in text
