"""`@dv.partition`."""
