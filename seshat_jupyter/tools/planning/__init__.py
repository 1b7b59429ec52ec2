"""Plan mode, plans whose steps can be undone, tasks and goals."""
