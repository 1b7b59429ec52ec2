import asyncio
import random
from pathlib import Path

import psutil
import pytest

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.system.bounded_text import BoundedText
from seshat_jupyter.system.processes import Finished, run_process
from seshat_jupyter.tools.shell.output import Unread

LEARNED, TOKEN, BODY = "correct horse 9 battery", "ghp_" + "Zq81LmXc42" * 4, "MIIEvQ0BADANBg9k" * 4
TEXT = (
    f"log in with {LEARNED} now\n\x1b[1m{TOKEN[:9]}\x1b[0m{TOKEN[9:]}\nsee {TOKEN}\n"
    f"-----BEGIN PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END PRIVATE KEY-----\nthe end\n"
)


@pytest.mark.parametrize("read", [Unread.lines, Unread.so_far])
def test_wherever_output_is_cut_no_secret_is_shown(read):
    redactor = Redactor()
    redactor.learn("PASSWORD", LEARNED)
    for cut in range(len(TEXT)):
        unread, shown = Unread(redactor.redact, 10_000), ""
        for piece in (TEXT[:cut], TEXT[cut:]):
            unread.add(piece)
            shown += read(unread)
        assert shown.endswith("the end\n")
        for part in ("horse 9", "battery", "Zq81L", "mXc42", "MIIEvQ"):
            assert part not in shown, cut


def test_what_is_captured_is_the_start_the_end_and_a_true_count():
    chance = random.Random(7)
    for _ in range(300):
        limit = chance.randint(10, 300)
        pieces = ["".join(chance.choices("abc \n", k=chance.randint(0, 90))) for _ in range(5)]
        captured, whole = BoundedText.halves(limit), "".join(pieces)
        for piece in pieces:
            captured.add(piece)
        text = captured.take()
        if len(whole) <= limit:
            assert text == whole
            continue
        head, rest = text.split("\n[… ")
        missing, tail = rest.split(" characters left out …]\n")
        assert whole == head + whole[len(head) :][: int(missing)] + tail
        assert len(head + tail) <= limit


def run(*argv, **options):
    return asyncio.run(run_process(argv, **{"cwd": Path.cwd(), "timeout": 20} | options))


def test_run_process_feeds_input_parts_the_streams_and_leaves_no_child():
    before = set(psutil.Process().children())
    script = 'cat; echo "$OPENAI_API_KEY$KEPT" >&2; exit 2'
    env = {"OPENAI_API_KEY": "dummy", "KEPT": "kept"}
    done = run("/bin/sh", "-c", script, stdin="é".encode() * 100_000, env=env)
    assert done == Finished(2, "é" * 100_000, "kept\n", False, False)
    endless = run("yes", timeout=0.1, limit=100)
    assert (endless.code, endless.timed_out, endless.truncated) == (None, True, True)
    assert set(psutil.Process().children()) <= before


def test_a_program_that_cannot_start_says_why():
    with pytest.raises(ToolError, match="not installed"):
        run("no-such-program")
    with pytest.raises(ToolError, match="gone does not exist"):
        run("true", cwd=Path("gone"))
