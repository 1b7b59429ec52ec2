"""Notebook files, read with `json` and written so that unedited bytes stay as they are."""
