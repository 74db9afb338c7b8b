"""Other ways to check the same code. Each exits as dpverify does: 0 passed, 1 found a fault, 3 undecided.

`python -m bench.peers.NAME K OWNERS FAULT` checks dpoProject and dpoMeans for k in 1..K and owners in 1..OWNERS, where
NAME is loop, per_size, sampled or concolic.

`python -m bench.peers.NAME FILE FUNCTION K OWNERS` tests a function with collectives in it, where NAME is threaded,
forked or torchrun.
"""
