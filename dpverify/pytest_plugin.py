"""Collects proof obligations as pytest items."""
