"""Starts the hook. PYTHONPATH brings this file to every Python, even to Python 2."""

import sys

if __name__ == "sitecustomize" and sys.version_info >= (3, 6):
    __import__("_ninjafix_hook.start").start.main()
