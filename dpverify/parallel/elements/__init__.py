"""Proves a `@dv.distributed` declaration: at one size, for one number of ranks, or for all sizes."""
