"""Plumbing that any program needs: processes, signals, threads and atomic writes."""
