"""Puts the parts together for the three fronts: Python, the web and the command line."""
