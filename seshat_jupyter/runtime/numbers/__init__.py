"""Finds the source of each number in an answer. `check.py` plugs that into a turn."""
