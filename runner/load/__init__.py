"""Load tests: stages, arrival times, objectives and their report."""
