"""`seshat mcp`: the stdio MCP server through which an outside agent reaches a shared kernel."""
