"""The user's project: its targets, and its settings in pyproject.toml."""
