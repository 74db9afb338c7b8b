"""Watches real runs and imports of the user's code for anything that differs between the processes of a job.

reads.py         the record that all of the watch writes to
environment.py   environment variables and the process group, as one rank sees them
sources.py       the clock, process ids, host names and fresh entropy
generators.py    the global generators of random, NumPy and torch
sets.py          sets that report when their order is read
instrument.py    rewrites source so that its values pass through monitor.py; swapping.py puts that code in place
purity.py        state that outlives a call
calls.py         the watch on calls
imports.py       the watch on imports; dependencies.py says which functions a read at import can reach
"""
