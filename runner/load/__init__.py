"""Load tests: stages, arrival times, metrics and the report. Their gates are in runner/gates/stages.py."""
