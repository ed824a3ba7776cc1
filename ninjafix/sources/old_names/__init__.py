"""Gives a project the Python names that torch, NumPy or Python have removed.

This folder is copied into the user's environment as `_ninjafix_names`, so it works on Python 3.6
and imports nothing of ninjafix. `importlib_bootstrap` is the entry.
"""
