"""Tools for version control, through the system's `git` and `gh`."""
