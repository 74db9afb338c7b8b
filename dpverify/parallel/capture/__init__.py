"""Runs the ranks of a job, and records what each does."""
