"""Proves code that decides who holds what, by interpreting it: partitions, claims about sizes, means, optimizers."""
