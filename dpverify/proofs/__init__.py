"""Proof obligations as SMT-LIB files that others can check."""
