"""Memory that lasts across sessions, and search over documents, code and the conversation."""
