"""Decides formulas. This is the only package that knows Z3 and cvc5."""
