"""The loop, the one call path, and the session that ties them together."""
