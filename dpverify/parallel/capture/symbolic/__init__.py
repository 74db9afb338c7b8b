"""Records a run whose sizes are symbols and whose tensors hold no data."""
