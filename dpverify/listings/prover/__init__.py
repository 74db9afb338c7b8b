"""How a program and a claim become formulas. Nothing here knows a routine by name or by shape."""
