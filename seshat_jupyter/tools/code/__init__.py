"""Code intelligence: navigating, refactoring, testing and checking a project."""
