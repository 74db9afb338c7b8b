"""Records what one process does with tensors, as a list of events. All of this runs in the rank."""
