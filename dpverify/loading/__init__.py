"""Finds and imports users' code, watches it, and takes a declaration through its sizes."""
