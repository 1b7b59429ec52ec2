"""What each magic does."""
