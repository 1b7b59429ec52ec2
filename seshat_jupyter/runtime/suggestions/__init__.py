"""Inline completion: what a model is told of the cell being typed, and what it may suggest."""
