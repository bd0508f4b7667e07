"""Comparing runs and targets: pairing, baselines and drift."""
