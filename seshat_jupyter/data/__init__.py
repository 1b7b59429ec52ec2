"""Looking at the person's data without changing or computing it."""
