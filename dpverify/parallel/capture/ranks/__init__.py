"""Real ranks: a forked process each, whose collectives meet in the parent."""
