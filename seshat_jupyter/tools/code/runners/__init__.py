"""Running a project's own tests and checks."""
