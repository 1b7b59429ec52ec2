"""Driving a real browser, under the same address rules as the web tools."""
