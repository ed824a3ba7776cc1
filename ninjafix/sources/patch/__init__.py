"""Writes repairs into the text of a project's own files. Nothing here writes a file."""
