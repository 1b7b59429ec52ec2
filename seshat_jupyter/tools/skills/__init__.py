"""Skills, which are instructions loaded on demand, and the workspace's AGENTS.md."""
