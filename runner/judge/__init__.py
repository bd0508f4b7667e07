"""A model judges a whole trace, and code then checks the quotes that it gives as evidence.

panel -> judge -> prompt, replies -> grading, evidence -> voting
"""

from runner.judge.panel import Judges, open_judges

__all__ = ["Judges", "open_judges"]
