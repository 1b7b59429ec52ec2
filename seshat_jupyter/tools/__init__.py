"""The built-in tools, one module or package per family."""

from seshat_jupyter.core.tool import Tool


def builtin_tools() -> list[Tool]:
    from seshat_jupyter.tools import kernel

    return [value for value in vars(kernel).values() if isinstance(value, Tool)]
