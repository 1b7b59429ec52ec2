"""Tools that work on the live namespace."""
