"""Holds the prover and the executor against each other."""
