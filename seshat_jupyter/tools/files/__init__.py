"""Reading, searching and changing the files of the workspace."""
