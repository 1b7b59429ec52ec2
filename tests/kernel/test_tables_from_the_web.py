"""A table from a URL, in a real kernel: what is kept runs again with the site gone."""

import contextlib
from pathlib import Path

import nbclient
import nbformat
from support.kernels import Kernel
from support.notebooks import Editor
from support.website import Site


def test_an_export_reads_the_saved_copy(model, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("work.ipynb").absolute()))
    with contextlib.closing(Site()) as site, Kernel() as kernel:
        site.pages["/"] = "<table><tr><th>city<th>n<tr><td>Oslo<td>1<tr><td>Rome<td>2</table>"
        assert kernel.run(f"%agent_config private_hosts {site.host}").ok
        editor = Editor(kernel)
        editor.add(f"%agent_call load_table('http://{site.host}/', 't')")
        editor.add("print(t.n.sum())")
        editor.save("work.ipynb")
        assert "still needs" not in kernel.run("%agent_export").text
    exported = nbclient.execute(nbformat.read("work-plain.ipynb", 4))
    assert exported.cells[-1].outputs[0].text == "3\n"
