"""Stand-ins for the inventory's tools that are not built yet, to test a surface of full size."""

import inspect

from seshat_jupyter import tool
from support.inventory import ROWS


def standin(row):
    def function(**arguments):
        return f"{row.name} ran"

    function.__doc__ = row.description
    function.__signature__ = inspect.Signature(
        inspect.Parameter(
            name.rstrip("*"),
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if name.endswith("*") else None,
            annotation=str,
        )
        for name in row.parameters
    )
    facts = {key: getattr(row, key) for key in ("name", "family", "level", "read_only", "aliases")}
    return tool(function, deferred=True, **facts)


def fill(client):
    """Register a stand-in for every tool that the client lacks."""
    real = set(client.tool_names())
    client.register_tools(standin(row) for row in ROWS if row.name not in real)
    return client
