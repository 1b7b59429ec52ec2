"""Reads a bash command, so that permission rules apply to each thing it would do."""

from seshat_jupyter.policy.shell.command import MAX_LENGTH, Command, parse_command

__all__ = ["MAX_LENGTH", "Command", "parse_command"]
