"""The folders that Windows' installers make, laid out on this system."""

import os
from types import SimpleNamespace

import pytest

from seshat_jupyter.system import bash

WSL = ["Windows/System32", "Local/Microsoft/WindowsApps"]


@pytest.mark.parametrize(
    ("git", "on_path", "found"),
    [
        ("Tools/Git", ["Tools/Git/cmd"], "Tools/Git/bin"),
        ("Tools/Git", ["Tools/Git/usr/bin", "Tools/Git/mingw64/bin"], "Tools/Git/bin"),
        ("Program Files/Git", [], "Program Files/Git/bin"),
        ("Local/Programs/Git", [], "Local/Programs/Git/bin"),
        ("Tools/Git", ["msys64/usr/bin"], "msys64/usr/bin"),
        ("Tools/Git", [], None),
    ],
)
def test_windows_gets_git_s_bash_and_never_wsl_s(tmp_path, monkeypatch, git, on_path, found):
    shells = [*WSL, "msys64/usr/bin", "workspace", f"{git}/bin", f"{git}/usr/bin"]
    gits = [f"{git}/cmd/git.exe", f"{git}/mingw64/bin/git.exe"]
    for name in (*gits, *(f"{folder}/bash.exe" for folder in shells)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "workspace")
    monkeypatch.setenv("PATH", os.pathsep.join([".", *(str(tmp_path / f) for f in WSL + on_path)]))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    windows = SimpleNamespace(platform="win32", executable=str(tmp_path / "env" / "python.exe"))
    monkeypatch.setattr(bash, "sys", windows)
    assert bash.find_bash() == (found and str(tmp_path / found / "bash.exe"))
