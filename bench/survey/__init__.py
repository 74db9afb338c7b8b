"""A survey of installed frameworks: what dpverify proves of their layout and collective code, and what it refutes."""
