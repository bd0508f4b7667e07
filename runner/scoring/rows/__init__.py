"""Compares expected rows with actual rows."""
