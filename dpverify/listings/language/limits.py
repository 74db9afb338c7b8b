"""What a listing may cost. Each limit is far above real use; past one, the input is refused."""

NESTING = 1_000  # parentheses inside one another
DEPTH = 3_000  # evaluations inside one another
STEPS = 1_000_000  # evaluation steps a routine
STATEMENTS = 50_000  # in one routine's program
NUMBER_BITS = 1_024
MONOMIALS = 256  # in one size or address, multiplied out
DEGREE = 8  # of one such monomial

PYTHON_FRAMES = 8 * DEPTH  # enough for the limits above to be met before Python's own
