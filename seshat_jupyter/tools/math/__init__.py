"""Analysis helpers: deterministic, local, and able to take a live column by name."""
