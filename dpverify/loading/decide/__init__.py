"""From declarations to results: the strategy, and the search by concrete runs."""
