"""What a tensor holds: pieces of nodes, each with a scale and an index map."""
