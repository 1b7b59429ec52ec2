"""Taking turns back, keeping their code, and replaying it."""
