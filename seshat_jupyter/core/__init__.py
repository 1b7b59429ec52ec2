"""Messages, events, the tool contract, errors and settings. Imports nothing heavy."""
