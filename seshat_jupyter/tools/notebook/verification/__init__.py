"""Checks that a notebook runs top to bottom, and rebuilds what the live kernel holds."""
