"""Finds faults, confirms each by a run, and makes a counterexample of it."""
