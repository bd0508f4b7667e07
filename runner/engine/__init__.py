"""Carrying out a plan: the run loop, and what feeds, paces and stops it."""
