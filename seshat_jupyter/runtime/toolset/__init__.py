"""Which tools exist, and which of them a model is sent."""
