"""The person's files: paths that follow no link, and versions that undo restores."""
