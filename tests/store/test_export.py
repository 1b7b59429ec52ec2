import json
from pathlib import Path

import pytest

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.store.export import convert


def export(metadata, target, force=False):
    source = Path("work.ipynb")
    notebook = {"cells": [], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    source.write_text(json.dumps(notebook))
    convert(source).write(source, target, force)
    return json.loads(target.read_text())["metadata"]


def test_our_kernel_becomes_the_plain_one_in_a_new_folder():
    metadata = export({"kernelspec": {"name": "seshat"}}, Path("new/plain.ipynb"))
    assert metadata["kernelspec"]["name"] == "python3"


@pytest.mark.parametrize("kernelspec", [None, "python3", {"name": "ir"}])
def test_any_other_kernelspec_stays(kernelspec):
    assert export({"kernelspec": kernelspec}, Path("plain.ipynb")) == {"kernelspec": kernelspec}


def test_a_read_only_file_is_not_replaced():
    target = Path("plain.ipynb")
    target.write_text("mine")
    target.chmod(0o444)
    with pytest.raises(FileError, match="read-only"):
        export({}, target, force=True)
    assert target.read_text() == "mine"
