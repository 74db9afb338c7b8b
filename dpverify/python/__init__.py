"""Users' own Python: the decorators that declare what a function promises, and the checks behind them."""
