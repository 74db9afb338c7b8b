"""Concrete runs that confirm a counterexample, and say what went wrong in the users' terms."""
