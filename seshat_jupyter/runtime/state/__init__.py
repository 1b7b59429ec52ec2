"""What a session and a turn hold."""
