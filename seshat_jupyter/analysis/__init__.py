"""Parsing cells, and which names they read and bind."""
