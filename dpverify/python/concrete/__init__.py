"""Runs users' functions on real values and judges what they return. Every counterexample comes from here."""
