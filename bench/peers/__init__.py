"""Other ways to check dpoProject and dpoMeans. Each is `python -m bench.peers.NAME K OWNERS FAULT`.

It checks k in 1..K and owners in 1..OWNERS, and exits as dpverify does: 0 passed, 1 found a fault, 3 undecided.
"""
