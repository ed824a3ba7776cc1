"""One file for each failure. `common.failure` says what such a file holds."""
