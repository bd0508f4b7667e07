"""Measures how well a judge agrees with people."""
