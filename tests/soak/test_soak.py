"""A short soak. For a long one: SOAK_TURNS=500 SOAK_SEED=7 pytest -s tests/soak -k survives"""

import json
import os
import subprocess
from pathlib import Path

import pytest
from soak import checks
from soak.driver import KINDS, Soak
from soak.guarded import KINDS as GUARDED_KINDS
from soak.guarded import GuardedSoak
from support import kernels

TURNS = int(os.environ.get("SOAK_TURNS", len(KINDS)))
SEED = int(os.environ.get("SOAK_SEED", 1))
KERNEL = os.environ.get("SOAK_KERNEL", "newest")


@pytest.fixture
def soak(model, home, monkeypatch, tmp_path):
    # A kernel resumes the conversation of its notebook.
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "soak.ipynb"))
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{provider}_BASE_URL", model.base_url)
        monkeypatch.setenv(f"{provider}_API_KEY", model.api_key)
    with Soak(model, home, SEED, KERNEL) as started:
        yield started


@pytest.mark.timeout(120 + 10 * TURNS)
def test_a_conversation_survives_every_fault(soak):
    soak.run(TURNS)
    print(f"\nSeed {SEED}: {len(soak.owed)} messages kept, {dict(soak.tally)}")
    assert soak.tally.keys() >= KINDS.keys()


def test_the_checks_notice_each_kind_of_damage(soak, monkeypatch):
    soak.turn("calls")
    monkeypatch.setattr(checks, "SETTLING_SECONDS", 0)
    soak.kernel.run("import subprocess, threading; done = threading.Event()")
    for leak, mend, kind in [
        ("it = open(__import__('os').devnull)", "it.close()", "descriptors"),
        ("(it := threading.Thread(target=done.wait)).start()", "done.set(); it.join()", "threads"),
        ("it = subprocess.Popen(['sleep', '99'])", "it.kill(); it.wait()", "processes"),
    ]:
        soak.kernel.run(leak)
        with pytest.raises(AssertionError, match=f"leaked .*{kind}"):
            soak.holdings.check()
        soak.kernel.run(mend)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE), pytest.raises(AssertionError) as orphan:
        soak.holdings.check()
    orphan.match("leaked .*processes")

    whole = soak.log.read_text()
    soak.log.write_text(whole.replace("mark-1-answer", ""))
    with pytest.raises(AssertionError, match="lost in the log"):
        soak.turn("answer")
    soak.owed.remove("mark-1-answer")
    lines = [json.loads(line) for line in whole.splitlines()]
    next(line for line in lines if line["kind"] == "result").pop("message")
    (copy := soak.log.with_name("copy")).write_text("\n".join(map(json.dumps, lines)))
    assert len(checks.check_log(copy, [], set())) == 1

    soak.kernel.run(
        "history = lambda: __import__('seshat_jupyter').current_session()._state.conversation"
    )
    soak.kernel.run("history().messages.pop()")
    with pytest.raises(AssertionError, match="lost in a request"):
        soak.turn("answer")

    soak.kernel.run("del history().messages[4]")
    soak.kernel.run("%agent Without the results.")
    with pytest.raises(AssertionError, match=r"refused: .* no result"):
        checks.check_not_refused(soak.model.requests[-1])
    soak.kernel.run("history().messages.clear()")

    monkeypatch.setattr(soak.kernel.manager, "interrupt_kernel", lambda: None)
    cell = soak._stuck_in_python()
    monkeypatch.setattr(kernels, "PATIENCE", 0.2)
    with pytest.raises(AssertionError):
        soak._interrupt(cell)


@pytest.fixture
def guarded(model, monkeypatch, tmp_path):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "guarded.ipynb"))
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.setenv("SESHAT_CONTEXT_WINDOW", "128000")
    with GuardedSoak(model, SEED) as started:
        yield started


@pytest.mark.timeout(120 + 10 * TURNS)
def test_no_protection_lapses(guarded):
    guarded.run(max(TURNS, len(GUARDED_KINDS)))
    print(f"\nSeed {SEED}: {dict(guarded.tally)}")
    assert guarded.tally["summaries"]
    for loosened, kind in [
        ("%agent_tools --restore bash", "removed"),
        ("%agent_config privacy off", "look"),
    ]:
        guarded.kernel.run(f"%agent_mode bypass\n{loosened}")
        with pytest.raises(AssertionError, match=r"forbidden call ran|value was sent"):
            guarded.turn(kind)
        Path("lapsed").unlink(missing_ok=True)
