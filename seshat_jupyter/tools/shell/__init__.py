"""Shell commands, here and over SSH, and the jobs that they leave running."""
