"""Reads users' listings, and evaluates them into the loop language."""
