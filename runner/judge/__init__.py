"""Judging a whole trace with a model, whose credit is then checked against the trace by code.

panel -> judge -> prompt, replies -> grading, evidence -> ruling
"""

from runner.judge.panel import Judges, open_judges

__all__ = ["Judges", "open_judges"]
