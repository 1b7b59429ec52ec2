"""SQL on the person's own connections, or on their frames and files."""
