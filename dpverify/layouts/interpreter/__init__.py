"""Proves users' Python for all sizes: an interpreter turns a function into terms, and the solver judges them."""
