"""No modules import each other in a circle, not even for types or inside a function."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def circle_in(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_the_package_has_no_circle():
    circle = circle_in("seshat_jupyter")
    assert not circle, " imports ".join(circle)


@pytest.mark.parametrize(
    "opening", ["from typing import TYPE_CHECKING\nif TYPE_CHECKING:", "def late():"]
)
def test_an_import_that_does_not_run_at_once_counts(tmp_path, monkeypatch, opening):
    (package := tmp_path / "ring").mkdir()
    sources = {
        "__init__": "",
        "a": "import ring.b",
        "b": "from ring import c",
        "c": f"{opening}\n    import ring.a",
    }
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert set(circle_in("ring")) == {"ring.a", "ring.b", "ring.c"}
