"""Running the agent's Python, and capturing what it puts out."""
