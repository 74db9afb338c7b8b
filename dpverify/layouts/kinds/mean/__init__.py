"""`@dv.mean`."""
