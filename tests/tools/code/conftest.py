import json
from pathlib import Path

import pytest

from seshat_jupyter.documents.ipynb.cells import new_cell
from seshat_jupyter.documents.ipynb.document import Document


@pytest.fixture
def put():
    """Write files. A list is a notebook's code cells, and a dict is JSON."""

    def write(files):
        for name, content in files.items():
            if isinstance(content, list):
                cells = [new_cell("code", source) for source in content]
                content = Document.parse(b"", name).render(cells)
            content = json.dumps(content) if isinstance(content, dict) else content
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.fixture
def session(open_session):
    return open_session()
