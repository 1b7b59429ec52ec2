"""One module for each wire format: how it writes a request and reads a reply."""
