"""Each kind of declaration has its own folder."""
