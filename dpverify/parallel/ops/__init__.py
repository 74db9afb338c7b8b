"""What each operator of torch computes."""
