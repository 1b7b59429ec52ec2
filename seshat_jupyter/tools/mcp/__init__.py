"""Tools and resources of MCP servers. A server's own tools are named `mcp__server__tool`."""
