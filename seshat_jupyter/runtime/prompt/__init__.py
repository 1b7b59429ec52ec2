"""What the model is told besides the prompt itself."""
