"""The help that a weak model needs."""
