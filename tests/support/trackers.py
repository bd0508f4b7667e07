"""Trackers with made-up models."""

import json

from runner.screening.ranking import screen
from runner.screening.reading import read_tracker
from runner.screening.tracker import Tracker
from tests.support.stored import outcome, store_run

# By model: its scores in sql, reasoning and cost, and how many of 20 cases it passes. That follows sql alone.
FIELD = {
    "m1": (90, 61, 0.9, 19),
    "m2": (85, 88, 0.2, 17),
    "m3": (80, 55, 0.7, 15),
    "m4": (75, 92, 0.4, 13),
    "m5": (70, 70, 0.8, 11),
    "m6": (65, 52, 0.1, 9),
    "m7": (60, 83, 0.6, 7),
    "m8": (55, 77, 0.3, 5),
}
TEXT = """\
# Ours, from the café.
shortlist: 3
capabilities:
  sql: {benchmark: S, version: "1", weight: 0.30}  # the main thing
  reasoning:
    benchmark: R
    version: "1"
    weight: 0.50   # a guess
    # to be revisited
  cost: {benchmark: C, version: "1", weight: 0.20, higherIsBetter: false, fit: false}
models:
""" + "".join(
    f"  - {{name: {m}, scores: {{sql: {s}, reasoning: {r}, cost: {c}}}}}\n" for m, (s, r, c, _) in FIELD.items()
)


def tracker(capabilities, models=None, **fields):
    """A capability is its weight or its settings. A model is its scores, or a pair of those and its facts."""

    def capability(settings):
        return {"benchmark": "B", "version": "1", **(settings if isinstance(settings, dict) else {"weight": settings})}

    def model(name, given):
        scores, facts = given if isinstance(given, tuple) else (given, {})
        return {"name": name, "scores": {key: {"value": value} for key, value in scores.items()}, **facts}

    return Tracker(
        capabilities={name: capability(settings) for name, settings in capabilities.items()},
        models=[model(name, given) for name, given in (models or {}).items()],
        **fields,
    )


def composites(*arguments, **fields):
    return {model.name: model.composite for model in screen(tracker(*arguments, **fields), {}).models}


def read(folder, text=TEXT, **files):
    """`a_csv="..."` is written to a.csv."""
    for name, content in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(
            content if isinstance(content, str) else json.dumps(content)
        )
    (folder / "tracker.yaml").write_bytes(text.encode())
    return read_tracker(folder / "tracker.yaml")


def store_field(db, names=FIELD, **options):
    results = [outcome(n, "PASS" if n < FIELD[m][3] else "FAIL", target=m) for m in names for n in range(20)]
    return store_run(db, results, **options)
