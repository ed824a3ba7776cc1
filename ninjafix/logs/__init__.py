"""Turning the text of a log into facts. `failures` decides what they mean."""
