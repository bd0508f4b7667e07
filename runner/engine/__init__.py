"""Carries out a plan: the run loop, with its queue, budget and stop signal."""
