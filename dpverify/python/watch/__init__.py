"""Finds code that depends on hashes or addresses, which differ from one rank's process to the next."""
