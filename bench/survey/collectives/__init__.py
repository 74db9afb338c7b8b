"""Wrappers of collective code, one file for each package. A wrapper's docstring is its claim on the page."""
