"""What each operation of torch means: a shape, and each element as a function of its index. `table` lists them all."""
