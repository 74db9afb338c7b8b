"""All that serves only the listings: the reader, witnesses, training runs, mutation and cross-checks."""
