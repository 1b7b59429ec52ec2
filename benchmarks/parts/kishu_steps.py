"""Runs in Kishu's own environment: the CPU seconds and peak memory of some cells and their undo."""

import json
import os
import resource
import sys
import time
from pathlib import Path

os.environ |= {"ENV_KISHU_TEST_MODE": "1", "KISHU_PATH_ROOT": str(Path.cwd())}

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from kishu.jupyterint import KishuForJupyter
from kishu.notebook_id import NotebookId

setup, read, edit, check = json.loads(sys.argv[1])
path = Path("kishu.ipynb").resolve()
nbformat.write(nbformat.v4.new_notebook(), path)
shell = InteractiveShell.instance()
kishu = KishuForJupyter(NotebookId("benchmark", path, "none"), shell)
kishu.install_kishu_hooks()


def cpu(action):
    started = time.process_time()
    action()
    return time.process_time() - started


def run(code):
    shell.run_cell(code + "\npass", store_history=True).raise_error()


run(setup)
figures = {"read": cpu(lambda: run(read))}
before = kishu._kishu_branch.get_head().commit_id
figures["edit"] = cpu(lambda: (run(edit), kishu.checkout(before, skip_notebook=True)))
assert eval(check, dict(shell.user_ns)), "Kishu did not undo the edit."
figures["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(json.dumps(figures))
