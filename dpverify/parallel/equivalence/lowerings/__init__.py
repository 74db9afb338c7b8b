"""Torch's operators, written in the primitive operations."""
