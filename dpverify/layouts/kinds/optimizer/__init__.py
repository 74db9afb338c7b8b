"""Proves an optimizer coordinate-wise for every length, by running it once on stand-ins for its arrays."""
