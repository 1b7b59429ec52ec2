import shutil
from pathlib import Path

import pytest

from seshat_jupyter.store.memory import MemoryStore

RELEASED = Path(__file__).with_name("0.1.0")


@pytest.fixture(autouse=True)
def store(home):
    """The release's home, with its project as the working folder. The settings are set aside."""
    folder = shutil.copytree(RELEASED / "seshat", home / "seshat")
    shutil.copytree(RELEASED / "project", Path.cwd(), dirs_exist_ok=True)
    (folder / "config.toml").rename(folder / "unused.toml")
    # A project's databases are filed under a hash of its path.
    theirs, ours = (MemoryStore(p).database.path for p in (Path("/home/ada/project"), Path.cwd()))
    theirs.parent.rename(ours.parent)
    return folder
