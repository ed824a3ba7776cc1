"""Runs inside each Python process under `ninjafix run`, as the package `_ninjafix_hook`.

It works on Python 3.6 and imports nothing of ninjafix: it asks `intercept/answers.py` what to do.
"""
