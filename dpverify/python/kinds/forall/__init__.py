"""`@dv.forall`."""
