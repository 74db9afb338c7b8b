"""Records a process at its real sizes, on tensors that hold no data, as a graph."""
