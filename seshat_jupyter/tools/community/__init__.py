"""Hacker News and DEV, through their public APIs."""
