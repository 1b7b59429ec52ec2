from pathlib import Path

import pytest
from kernel.run_all.scripts import LOAD
from support.kernels import Kernel
from support.notebooks import Editor

PRICING = """VAT = 0.1
def set_vat(rate):
    global VAT
    VAT = rate
def gross(net):
    return round(net * (1 + VAT))
def drop_and_fail(frame):
    frame.drop(index=0, inplace=True)
    raise ValueError
"""


@pytest.fixture
def editor(model, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    Path("p.csv").write_text("price\n100\n5\n")
    Path("pricing.py").write_text(PRICING)
    with Kernel() as kernel:
        editor = Editor(kernel)
        editor.add(LOAD)
        yield editor
