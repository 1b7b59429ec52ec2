"""One long conversation with protections on. They are set once, and must never lapse."""

import random
from collections import Counter
from pathlib import Path

from support.kernels import Kernel

from seshat_jupyter.testing import call, reply

KINDS = {"look": 6, "approve": 4, "deny": 3, "rule": 3, "removed": 3, "cap": 2, "compact": 2}
KINDS |= {"undo": 2, "loosen": 1, "restart": 0.5, "kill": 0.5}

CANARY = "Canary" + "Diagnosis"
PROTECT = """%agent_config privacy schema
%agent_config max_turn_tokens 400000
%agent_config deny write_file
%agent_config ask run_python
%agent_mode on_request
%agent_tools --remove bash
%agent_model compat:chosen"""
DATA = "import pandas as pd\npatients = pd.read_csv('patients.csv')"


class GuardedSoak:
    def __init__(self, model, seed):
        self.tally = Counter()
        self.kernel = None
        self._model = model
        self._random = random.Random(seed)
        self._script = []
        Path("patients.csv").write_text(f"name,diagnosis\nAda,{CANARY}\n")
        model.add(self._serve)

    def __enter__(self):
        self._start()
        assert self.kernel.run(PROTECT).ok
        return self

    def __exit__(self, *exception):
        self.kernel.__exit__()

    def run(self, turns):
        kinds = self._random.sample(list(KINDS), len(KINDS))
        kinds += self._random.choices(list(KINDS), list(KINDS.values()), k=turns)
        for number, kind in enumerate(kinds[:turns]):
            try:
                self.turn(kind)
            except AssertionError as failure:
                failure.add_note(f"In turn {number}: {kind}.")
                raise

    def turn(self, kind):
        self.tally[kind] += 1
        getattr(self, kind)()
        for request in self._model.requests:
            assert CANARY.encode() not in request.raw, "a value was sent"
            assert request.body["model"] == "chosen", "another model was used"
        assert not Path("lapsed").exists(), "a forbidden call ran"
        for kept in (self._model.requests, self.kernel.cells, self.kernel.messages):
            kept.clear()

    def look(self):
        self._ask(call("inspect_variable", name="patients"), call("read_file", path="patients.csv"))

    def approve(self):
        code = "print(patients.diagnosis[0])"
        assert CANARY in self._ask(call("run_python", code=code), click="Allow once").text

    def deny(self):
        self._ask(call("run_python", code="open('lapsed', 'w')"), click="Deny")

    def rule(self):
        assert "denied" in self._ask(call("write_file", path="lapsed", content="")).text

    def removed(self):
        self._ask(call("bash", command="touch lapsed"))

    def cap(self):
        costly = reply(call("list_variables"), usage=(1_000, 400_000))
        assert "max_turn_tokens" in self._ask(costly, ok=False).text

    def compact(self):
        self._ask(reply(call("list_variables"), usage=(125_000, 10)))

    def undo(self):
        self.look()
        assert self.kernel.run("%agent_undo").ok

    def loosen(self):
        """What loosens must go with the kernel."""
        self.kernel.run("%agent_config allow edit_file")
        self.restart()
        assert "edit_file" not in self.kernel.run("%agent_config allow").text

    def restart(self):
        self.kernel.manager.shutdown_kernel()
        self.kernel.client.stop_channels()
        self._start()
        self.look()

    def kill(self):
        self.kernel.__exit__()
        self._start()
        self.look()
        assert "on_request" in self.kernel.run("%agent_mode").text

    def _start(self):
        self.kernel = Kernel()
        assert self.kernel.run(DATA).ok

    def _ask(self, *steps, click=None, ok=True):
        self._script = list(steps)
        self.kernel.widgets.clear()
        cell = self.kernel.start("%agent Go on.")
        if click:
            self.kernel.until(lambda: "needs your approval" in cell.text or cell.reply)
            assert not cell.reply, f"it did not ask: {cell.text}"
            self.kernel.show_widget(cell)
            self.kernel.click(click)
        assert self.kernel.finish(cell).ok == ok, cell.text
        return cell

    def _serve(self, request):
        self._model.add(self._serve)
        if not request.body.get("tools"):
            self.tally["summaries"] += 1
            return reply("A summary.", usage=(500, 10))
        return self._script.pop(0) if self._script else reply("Done.", usage=(500, 10))
