"""Finding the bash that commands and hooks run under."""

import os
import shutil
import sys
from pathlib import Path

# The `bash.exe` in these starts WSL, whose paths and programs are another system's.
_WSL_FOLDERS = {"system32", "sysnative", "windowsapps"}


def find_bash() -> str | None:
    # Through a relative entry, it could be a file in the workspace.
    folders = [folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute()]
    folders.append(Path(sys.executable).parent)
    if sys.platform != "win32":
        return shutil.which("bash", path=os.pathsep.join(map(str, folders)))
    # Git puts only `cmd` on the PATH by default. Its `bin/bash.exe` also sets up `ls` and the rest.
    gits = [folder for folder in folders if (folder / "git.exe").is_file()]
    roots = [root for folder in gits for root in folder.parents[:2] if _is_git(root)]
    for variable, below in (("PROGRAMFILES", "Git"), ("LOCALAPPDATA", "Programs/Git")):
        if base := os.environ.get(variable):
            roots.append(Path(base, below))
    others = [folder for folder in folders if folder.name.lower() not in _WSL_FOLDERS]
    programs = (folder / "bash.exe" for folder in (*(root / "bin" for root in roots), *others))
    return next((str(program) for program in programs if program.is_file()), None)


def _is_git(root: Path) -> bool:
    return (root / "cmd" / "git.exe").is_file()
