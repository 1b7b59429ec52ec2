"""Finding and watching processes."""

import psutil


def programs():
    """This process's children, without the guard that each has."""
    children = psutil.Process().children()
    return {child for child in children if is_alive(child) and not _is_guard(child)}


def _is_guard(process):
    # Just after its start, a process may have no command line yet.
    while not (words := process.cmdline()) and is_alive(process):
        pass
    return any(word.endswith("reaper.py") for word in words)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
