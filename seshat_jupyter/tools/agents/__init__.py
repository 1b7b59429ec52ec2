"""Tools that start, steer and wait for subagents."""
