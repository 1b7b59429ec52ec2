"""What may run: modes, grants and the gate."""
