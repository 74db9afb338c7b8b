"""Torch: running ranks, recording what they do, the meaning of each operation, and the algebra of reals."""
