"""The loop of one turn: its requests, its budget and the thread that serves it."""
