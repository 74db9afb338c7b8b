"""Proves data-parallel partitioning and reduction code correct, for all sizes."""

__version__ = "0.1.0"
