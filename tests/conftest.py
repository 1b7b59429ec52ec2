import os

import pytest
from support.isolation import isolated_environment


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Give every test its own home and working folder, with no provider or proxy variable."""
    folder = tmp_path_factory.mktemp("home")
    environment = isolated_environment(folder)
    for name in set(os.environ) - set(environment):
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path_factory.mktemp("workspace"))
    return folder
