"""Whole training steps on real numbers: every owner's routines and the collectives, beside a replicated step."""
