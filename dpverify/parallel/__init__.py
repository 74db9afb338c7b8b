"""`@dv.distributed`: code with collectives in it, held against one process."""
