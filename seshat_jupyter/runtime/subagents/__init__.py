"""Subagents: each has its own conversation and kernel, and no more rights than its parent."""
