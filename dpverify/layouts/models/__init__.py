"""What library functions mean to the interpreter. Each library has its own file."""
