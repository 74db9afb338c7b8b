"""Records tensors whose rows are chosen or ordered by data, as dense tensors with filters."""
