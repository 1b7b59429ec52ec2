"""The one path for every call: authorise it, invoke it, redact and record its result."""
