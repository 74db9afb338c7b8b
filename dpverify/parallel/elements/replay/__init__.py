"""Carries out a record again, with an expression in each cell of memory."""
