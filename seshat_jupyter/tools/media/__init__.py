"""Images and speech, through OpenAI-compatible endpoints."""
