"""Loop nests as whole-array operations. Derived from a program and its sizes alone, with nothing of the prover."""
