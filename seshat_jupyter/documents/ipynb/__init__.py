"""Notebook files, read with `json` and written so that unedited bytes stay as they are."""

MAX_BYTES = 500_000_000
